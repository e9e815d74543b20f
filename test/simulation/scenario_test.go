package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/eosproc/eosproc/test/simulation/model"
)

const (
	group       = "sim.stage"
	changelog   = group + ".changelog"
	inbox       = group + ".inbox"
	journal     = group + ".journal"
	deadLetters = group + ".dead-letters"
	keyCount    = 5
	// handlerTimeout is above what a slow event takes.
	handlerTimeout = 1200 * time.Millisecond
)

// dice is a source of choices. Each part of a run has its own, so that one's draws do not shift another's.
type dice struct{ *rand.Rand }

func newDice(seed, part uint64) dice { return dice{rand.New(rand.NewPCG(seed, part))} }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// scenario is what a seed fixes for a whole run.
type scenario struct {
	TV2                 bool
	Brokers, Instances  int
	Partitions          int32
	Rule                model.Rule
	SkipsGaps, Continue bool
	KeyInValue          bool
	Scatters, Grows     bool
	// Waits runs the handler off the task's goroutine.
	Waits bool
	// Slots is the concurrency of a handler that waits. With fewer than keyCount, the keys that hang can take them all.
	Slots int
	// Bulky makes records large enough to fill batches.
	Bulky          bool
	CommitRecords  int
	CommitInterval string
	StoreMemory    int64
}

func newScenario(d dice) scenario {
	s := scenario{
		TV2: d.percent(50), Brokers: pick(d, 1, 1, 2), Instances: pick(d, 1, 2, 2, 2), Partitions: pick[int32](d, 1, 2, 2, 3),
		Rule:      pick(d, model.Sequence, model.Sequence, model.Latest, model.Arrival),
		SkipsGaps: d.percent(40), Continue: d.percent(30), KeyInValue: d.percent(50), Scatters: d.percent(50), Waits: d.percent(70),
		CommitRecords: pick(d, 1, 2, 5, 1000), CommitInterval: pick(d, "auto", "auto", "40ms"), StoreMemory: pick[int64](d, 1, 1<<20, 32<<20),
	}
	s.SkipsGaps = s.SkipsGaps && s.Rule == model.Sequence
	// Nothing promises an order among unnumbered records that are both scattered and moved.
	s.Grows = s.Partitions < 3 && d.percent(35) && (s.Rule != model.Arrival || !s.Scatters)
	s.Bulky = d.percent(5)
	return s
}

const topologyHead = `
name: sim
kafka: {brokers: "localhost:9001"}
state_dir: /state
memory: 128MiB
stages:`

const stageText = `
  - name: stage
    source: {topic: events}
    state: {count: 0, sum: 0}
    steps:
      - filter: value.conduct != "filtered"
      - require: value.conduct != "refused"
        else: {topic: refused}
      - set: {count: state.count + 1}
      - {handler: service, %s}
      - set: {sum: state.sum + value.amount}
    sinks:
      - {topic: all, headers: {count: state.count, sum: state.sum}}
      - {topic: even, when: value.amount %% 2 == 0}
    retry: [20ms, 300ms]
    commit_records: %d
    commit_interval: %s
`

func (s scenario) stage() string {
	limits := "concurrency: 0"
	if s.Waits {
		limits = fmt.Sprintf("concurrency: %d, timeout: %s", s.Slots, handlerTimeout)
	}
	lines := []string{fmt.Sprintf(stageText, limits, s.CommitRecords, s.CommitInterval)}
	switch {
	case s.SkipsGaps:
		lines = append(lines, "order: {sequence: value.number, skip_gaps_after: 1s}")
	case s.Rule == model.Sequence:
		lines = append(lines, "order: {sequence: value.number}")
	case s.Rule == model.Latest:
		lines = append(lines, "order: {latest: value.number, stale_topic: stale}")
	}
	if s.KeyInValue {
		lines = append(lines, "key: value.key")
	}
	if s.Continue {
		lines = append(lines, "dead_letter: {then: continue}")
	}
	return strings.Join(lines, "\n    ")
}
