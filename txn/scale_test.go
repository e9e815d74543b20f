package txn_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn"
)

// cost is what a running stage holds for each of its tasks.
type cost struct{ objects, dials float64 }

// Whatever a task keeps about other tasks' partitions makes a process's memory grow with the square of their number.
func TestATaskCostsNoMoreAmongManyThanAmongFew(t *testing.T) {
	few, many := costOfATask(t, 32), costOfATask(t, 256)
	if t.Logf("among few %+v, and among many %+v", few, many); many.objects > few.objects*1.2 {
		t.Errorf("a task holds %.0f objects among many, and %.0f among few", many.objects, few.objects)
	}
	if many.dials > 3 {
		t.Errorf("each task made %.1f connections, though tasks share them", many.dials)
	}
}

func costOfATask(t *testing.T, tasks int32) cost {
	m := &metered{T: t}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(tasks, "in", "out"))
	m.must(err)
	defer cluster.Close()
	const file = "{name: t, kafka: {brokers: '%s'}, stages: [{name: s, source: {topic: in}, sinks: [{topic: out}]}]}"
	p, err := topology.Parse("topology.yaml", fmt.Appendf(nil, file, cluster.ListenAddrs()[0]), topology.Options{})
	m.must(err)
	var dials atomic.Int64
	p.Cluster.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	before, engine, ended := liveObjects(), txn.New(p, slog.New(slog.DiscardHandler)), make(chan error)
	engine.Stores.FS = vfs.NewMem()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	go func() { err := engine.Run(ctx); stop(); ended <- err }()
	defer func() { stop(); m.must(<-ended) }()
	for !engine.Ready() || len(engine.Tasks()) < int(tasks) {
		m.must(ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	return cost{objects: (liveObjects() - before) / float64(tasks), dials: float64(dials.Load()) / float64(tasks)}
}

// liveObjects collects twice, which also empties the pools.
func liveObjects() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapObjects)
}
