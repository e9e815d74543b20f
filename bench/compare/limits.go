package main

import (
	"time"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/bench/trials"
)

// everyGroup stands for all of limitRows in -rows.
const everyGroup = "limits"

var (
	alone = []entry{{name: "eosproc", label: "eosproc"}}

	within256MiB = target{metric: memory, atMost: 256}
	nearlyIdle   = target{metric: corePercent, atMost: 10}
)

// limitRows put eosproc alone under a hard load or a fault. Package trials has their topologies.
var limitRows = []row{
	inBudget("replies", "replies of 1 MB", trials.LargeReplies(1_000_000), inOrder(4000, 4000, 240)),
	inBudget("zstd-8", "zstd batches that inflate to 8 MB", trials.Plain, packed(8_000_000)),
	inBudget("zstd-64", "zstd batches that inflate to 64 MB", trials.Plain, packed(64_000_000)),
	inBudget("slow-call", "900 KB records behind a call of 500 ms", trials.SlowCall(500*time.Millisecond), inOrder(800, 800, 900_000)),
	inBudget("sinks-30", "900 KB records to 30 sinks", trials.ManySinks(30), inOrder(120, 120, 900_000)),
	spread("partitions-256", "256 partitions, `memory: 256MiB`", 256, "256MiB", within256MiB),
	spread("partitions-1000", "1,000 partitions, `memory: 1GiB`", 1000, "1GiB", withinGiB),
}

func inBudget(name, title string, trial trials.Trial, load bench.Load) row {
	return row{
		name: name, title: title + ", `memory: 256MiB`", group: "memory", kind: peak, sharesMachine: true,
		trial: trial, load: load, entries: alone, targets: []target{within256MiB},
	}
}

func spread(name, title string, partitions int32, memory string, within target) row {
	return row{
		name: name, title: title, group: "memory", kind: idle, sharesMachine: true,
		trial: trials.Idle(memory), timing: bench.Timing{Window: 20 * time.Second},
		load:    base(func(l *bench.Load) { l.Partitions, l.Events = partitions, 2_000_000 }),
		entries: alone, targets: []target{within, nearlyIdle},
	}
}

// inOrder is a load on 12 partitions with no event late or repeated.
func inOrder(events int64, keys, size int) bench.Load {
	return bench.Load{Events: events, Partitions: 12, Keys: keys, Size: size}
}

// packed has enough events to give each partition a batch of 64 MB.
func packed(inflated int) bench.Load {
	load := inOrder(200_000, 100_000, 4096)
	load.Inflated = inflated
	return load
}

func rowsOfGroup(group string) (names []string) {
	for _, r := range limitRows {
		if r.group == group {
			names = append(names, r.name)
		}
	}
	return names
}
