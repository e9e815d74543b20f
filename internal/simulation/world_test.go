package simulation

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/internal/simulation/model"
)

// world is one run: a cluster, its instances, and what is done to them.
type world struct {
	scenario
	plan    *plan.Plan
	service *service
	log     *slog.Logger
	story   bytes.Buffer // the log

	network kfake.VirtualNetwork
	cluster *kfake.Cluster
	client  *kgo.Client // the simulator's own, which no fault of the network touches
	admin   *kadm.Client
	epochs  epochs

	running             context.Context
	shutDown            context.CancelFunc
	engines, stragglers sync.WaitGroup
	produced            chan struct{}
	crashing            sync.Mutex
	sent                atomic.Int64

	// Only the script's goroutine uses these.
	history  model.History
	homes    int32
	readTo   map[topicPartition]int64
	refusals []*kfake.FaultHandle

	mu        sync.Mutex
	latency   dice
	processes []*process
	traps     []*trap
	tally     tally
	failures  []string
}

// tally counts faults by name.
type tally map[string]struct{ struck, inFlight int }

func (t tally) add(name string, struck, inFlight int) {
	sum := t[name]
	sum.struck, sum.inFlight = sum.struck+struck, sum.inFlight+inFlight
	t[name] = sum
}

func newWorld(seed uint64) *world {
	s := newScenario(newDice(seed, 1))
	w := &world{
		scenario: s, latency: newDice(seed, 2), processes: make([]*process, s.Instances), tally: tally{},
		produced: make(chan struct{}), readTo: map[topicPartition]int64{}, epochs: epochs{current: map[int64]int16{}},
	}
	w.history = model.History{
		Rule: s.Rule, SkipsGaps: s.SkipsGaps, Continue: s.Continue, KeyInValue: s.KeyInValue,
		Home: w.home, Checkpoints: map[int32]model.Checkpoint{},
	}
	w.service = &service{recovered: make(chan struct{}), fail: w.fail, keyOf: map[call]string{}, callWith: map[string]model.Event{}}
	w.running, w.shutDown = context.WithCancel(context.Background())
	began := time.Now()
	w.log = slog.New(slog.NewTextHandler(&w.story, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Duration(a.Key, time.Since(began).Round(time.Microsecond))
		}
		return a
	}}))
	var err error
	w.plan, err = s.plan(w.service)
	w.must(err)
	w.startCluster()
	return w
}

func (w *world) startCluster() {
	options := []kfake.Opt{
		kfake.Ports([]int{9001, 9002}[:w.Brokers]...), kfake.ListenFn(w.network.Listen), kfake.SeedTopics(w.Partitions, model.Source),
		kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "86400000"}),
	}
	if !w.TV2 {
		options = append(options, kfake.MaxVersions(kversion.V3_9_0()))
	}
	var err error
	w.cluster, err = kfake.NewCluster(options...)
	w.must(err)
	embedded.HideAborted(w.cluster)
	w.client, err = kgo.NewClient(kgo.SeedBrokers("localhost:9001"), kgo.Dialer(w.network.DialContext), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableIdempotentWrite(),
		kgo.ProducerBatchMaxBytes(2<<20))
	w.must(err)
	w.admin = kadm.NewClient(w.client)
	_, err = w.admin.BrokerMetadata(context.Background())
	w.must(err)
}

// write returns the record's offset.
func (w *world) write(r *kgo.Record) int64 {
	if r.Partition >= w.Partitions { // the client may not have heard of it
		w.client.PurgeTopicsFromProducing(r.Topic)
	}
	w.must(w.client.ProduceSync(context.Background(), r).FirstErr())
	return r.Offset
}

// must is for the simulator's own errors, which say nothing of the engine.
func (w *world) must(err error) {
	if err != nil {
		panic(fmt.Errorf("the simulator failed in %+v: %w", w.scenario, err))
	}
}

func (w *world) fail(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *world) failed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.failures) > 0
}

// count notes a fault. It hit work in flight if it struck a transaction, or while input was uncommitted.
func (w *world) count(name string, inTransaction bool) {
	uncommitted, inFlight := w.sent.Load(), 0
	for _, commit := range w.groupOffsets()[model.Source] {
		uncommitted -= commit.Offset
	}
	if inTransaction || uncommitted > 0 {
		inFlight = 1
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tally.add(name, 1, inFlight)
}
