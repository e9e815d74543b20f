package txn

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/internal/txntest"
)

// relays is one engine whose stages each copy a topic: the stage s0 copies s0-in to s0-out, and so on.
type relays struct {
	*testing.T
	*Engine
	plan   *plan.Plan
	broker *kfake.Cluster
	client *kgo.Client
}

// newRelays takes the number of partitions of each stage.
func newRelays(t *testing.T, log slog.Handler, partitions ...int32) *relays {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	txntest.Must(t, err)
	t.Cleanup(broker.Close)
	embedded.HideAborted(broker)
	file := fmt.Sprintf("name: t\nkafka: {brokers: '%s'}\nmemory: 2GiB\nstate_dir: /state\nstages:\n", broker.ListenAddrs()[0])
	for i, count := range partitions {
		file += fmt.Sprintf("- {name: s%d, source: {topic: s%[1]d-in}, sinks: [{topic: s%[1]d-out}]}\n", i)
		txntest.Must(t, broker.CreateTopic(fmt.Sprintf("s%d-in", i), count, nil))
	}
	p, err := topology.Parse("topology.yaml", []byte(file), topology.Options{})
	txntest.Must(t, err)
	client, err := kafka.Connect(t.Context(), p.Cluster, kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	txntest.Must(t, err)
	t.Cleanup(client.Close)
	r := &relays{T: t, Engine: New(p, slog.New(log)), plan: p, broker: broker, client: client}
	r.Stores.FS = vfs.NewMem()
	return r
}

func (r *relays) start() {
	ended := make(chan error)
	go func() { ended <- r.Engine.Run(r.Context()) }()
	r.Cleanup(func() { txntest.Must(r.T, <-ended) })
}

// relayKey has its home in partition 0, whether there are one or two.
const relayKey = "a"

func (r *relays) send(stage int) {
	r.Helper()
	txntest.Must(r.T, r.client.ProduceSync(r.Context(), &kgo.Record{Topic: fmt.Sprintf("s%d-in", stage), Key: []byte(relayKey), Value: []byte("{}")}).FirstErr())
}

func (r *relays) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waiting for %s; the troubles are %v", what, r.Troubles())
		}
	}
}

func (r *relays) has(stage int, kind trouble.Kind, words string) bool {
	return slices.ContainsFunc(r.plan.Stages[stage].Troubles.List(), func(t trouble.Trouble) bool { return t.Kind == kind && strings.Contains(t.Summary, words) })
}

// fates counts the committed outcomes of a stage's records.
func (r *relays) fates(stage int) (released, letters int64) {
	for _, task := range r.Tasks() {
		if task.Stage == r.plan.Stages[stage].Name {
			released, letters = released+task.Totals.Released, letters+task.Totals.OpenLetters
		}
	}
	return released, letters
}

func (r *relays) awaitReleased(stage int, what string) {
	r.Helper()
	r.await(what, func() bool { released, letters := r.fates(stage); return released == 1 && letters == 0 })
}

// result is what the engine does about an error that keeps coming.
type result string

const (
	triesAgain  result = "tries again"
	deadLetter  result = "makes a dead letter"
	taskStops   result = "stops the task"
	stageStops  result = "stops the stage"
	restampsAll result = "restamps, and then stops the stage"
)

// answers has the errors that Kafka's protocol lists for a partition of a Produce or a Fetch response, and those that
// a transaction adds.
var answers = map[kmsg.Key]map[result][]*kerr.Error{
	kmsg.Produce: {
		deadLetter:  {kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord},
		restampsAll: {kerr.InvalidTimestamp},
		stageStops: {
			kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
			kerr.InvalidTopicException, kerr.InvalidRequiredAcks, kerr.UnsupportedForMessageFormat,
		},
		triesAgain: {
			kerr.UnknownServerError, kerr.CorruptMessage, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.NotLeaderForPartition,
			kerr.RequestTimedOut, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.KafkaStorageError,
			kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerEpoch,
			kerr.InvalidProducerIDMapping, kerr.InvalidTxnState, kerr.ConcurrentTransactions, kerr.TransactionAbortable,
		},
	},
	kmsg.Fetch: {
		taskStops:  {kerr.OffsetOutOfRange},
		stageStops: {kerr.TopicAuthorizationFailed, kerr.UnsupportedCompressionType, kerr.UnsupportedVersion},
		triesAgain: {
			kerr.UnknownServerError, kerr.CorruptMessage, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InconsistentTopicID,
			kerr.NotLeaderForPartition, kerr.ReplicaNotAvailable, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.KafkaStorageError,
			kerr.OffsetMovedToTieredStorage,
		},
	},
}

// injected is one error, with a stage of its own.
type injected struct {
	request kmsg.Key
	err     *kerr.Error
	want    result
	*kfake.FaultHandle
}

func (c injected) String() string {
	return fmt.Sprintf("%s in a %s response, which %s", c.err.Message, c.request.Name(), c.want)
}

// All stages share one process, so each also shows that the others' errors leave it alone.
func TestEachErrorOfProduceAndFetchStaysInItsScope(t *testing.T) {
	var cases []injected
	var partitions []int32
	for request, byResult := range answers {
		for want, errs := range byResult {
			for _, err := range errs {
				cases, partitions = append(cases, injected{request: request, err: err, want: want}), append(partitions, 1)
				if want == taskStops {
					partitions[len(partitions)-1] = 2
				}
			}
		}
	}
	r := newRelays(t, slog.DiscardHandler, partitions...)
	r.start()
	r.await("the engine to be ready", r.Ready)
	for i := range cases {
		c, side := &cases[i], map[kmsg.Key]string{kmsg.Produce: "out", kmsg.Fetch: "in"}
		fault := kfake.Fault{Keys: []kmsg.Key{c.request}, Topic: fmt.Sprintf("s%d-%s", i, side[c.request]), Partitions: []int32{0}, Err: c.err, Count: -1}
		if c.want == triesAgain {
			fault.Count = 3
		}
		c.FaultHandle = r.broker.Fault(fault)
		r.send(i)
	}
	for i, c := range cases {
		r.await(c.String(), func() bool { return r.shows(i, c) })
		c.Remove()
	}
	for i, c := range cases {
		if c.want != deadLetter {
			r.awaitReleased(i, "the record to pass once there is no more "+c.String())
		}
	}
}

func (r *relays) shows(stage int, c injected) bool {
	released, letters := r.fates(stage)
	stageStopped, taskStopped := r.has(stage, trouble.StageStopped, c.err.Message), r.has(stage, trouble.TaskStopped, c.err.Message)
	switch c.want {
	case triesAgain:
		return c.Hits() == 3 && released == 1 && !stageStopped && !taskStopped
	case deadLetter:
		return letters == 1 && released == 0 && !stageStopped && !taskStopped
	case taskStops:
		return taskStopped && !stageStopped
	}
	return stageStopped && (c.want == stageStops || c.Hits() > 1)
}

// panicky is a log that panics once, on a task's goroutine, when the first task of the stage s0 runs.
type panicky struct {
	slog.Handler
	armed *atomic.Bool
	ofS0  bool
}

func (panicky) Enabled(context.Context, slog.Level) bool { return true }

func (p panicky) WithAttrs(attrs []slog.Attr) slog.Handler {
	p.ofS0 = p.ofS0 || attrs[0].Value.String() == "s0"
	return p
}

func (p panicky) Handle(_ context.Context, r slog.Record) error {
	if p.ofS0 && r.Message == "task running" && p.armed.Load() {
		panic("a secret")
	}
	return nil
}

func TestAPanicStopsOnlyItsStage(t *testing.T) {
	log := panicky{Handler: slog.DiscardHandler, armed: new(atomic.Bool)}
	log.armed.Store(true)
	r := newRelays(t, log, 1, 1)
	r.start()
	r.await("the stage to stop", func() bool { return r.has(0, trouble.StageStopped, "panic: a value of the type string") })
	r.send(0)
	r.send(1)
	if r.awaitReleased(1, "the other stage"); r.Ready() {
		t.Error("the engine is ready")
	}
	log.armed.Store(false)
	r.awaitReleased(0, "the stage to be tried again")
	r.await("the engine to be ready", r.Ready)
}

func TestAFullOrReadOnlyDiskIsToldAndOutlasted(t *testing.T) {
	r := newRelays(t, slog.DiscardHandler, 1)
	var errno atomic.Uintptr
	r.Stores.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if e := errno.Load(); e != 0 && op.Kind == errorfs.OpCreate && strings.Contains(op.Path, "stores") {
			return syscall.Errno(e)
		}
		return nil
	}))
	errno.Store(uintptr(syscall.ENOSPC))
	r.send(0)
	r.start()
	r.await("a full disk", func() bool { return r.has(0, trouble.TaskFailing, "free some space") })
	errno.Store(uintptr(syscall.EROFS))
	r.await("a read-only disk", func() bool { return r.has(0, trouble.TaskFailing, "how it is mounted") })
	errno.Store(0)
	r.awaitReleased(0, "the record")
	r.await("the trouble to end", func() bool { return len(r.Troubles()["s0"]) == 0 })
}

func TestAKafkaThatStopsAnsweringIsTold(t *testing.T) {
	r := newRelays(t, slog.DiscardHandler, 1)
	var silent atomic.Bool
	r.broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		r.broker.KeepControl()
		return nil, syscall.ECONNRESET, silent.Load()
	})
	r.start()
	r.await("the engine to be ready", r.Ready)
	silent.Store(true)
	r.await("the silence to be told", func() bool { return r.has(0, trouble.KafkaSilent, "No Kafka broker answers") })
	silent.Store(false)
	r.await("the trouble to end", func() bool { return !r.has(0, trouble.KafkaSilent, "") })
}
