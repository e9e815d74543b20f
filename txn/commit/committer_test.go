package commit

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/topics"
)

// task is the Committer of task 0, with an empty store.
type task struct {
	*txntest.Rig
	*Committer
	t *testing.T
}

func newProducer(t *testing.T, rig *txntest.Rig) *Producer {
	described, err := topics.Describe(t.Context(), rig.Client, rig.Rules.Written()...)
	txntest.Must(t, err)
	set := brokers.New(rig.Stage)
	t.Cleanup(set.Close)
	set.Learn(described)
	p, err := NewProducer(t.Context(), Config{Stage: rig.Stage, Brokers: set, Topics: described, Retried: func() {}})
	txntest.Must(t, err)
	return p
}

func newTask(t *testing.T) *task {
	rig := txntest.New(t)
	return &task{Rig: rig, Committer: NewCommitter(newProducer(t, rig), rig.EmptyStore()), t: t}
}

// change gives the open batch an output and a store entry with that key.
func (k *task) change(key string, bytes int) {
	k.Outbox().Add(&record.Record{Topic: "out", Key: []byte(key), Value: make([]byte, bytes), Timestamp: time.Now().UnixMilli()})
	k.store.Set([]byte(key), []byte("state"))
}

func (k *task) begin(next int64) {
	described, err := topics.Describe(k.t.Context(), k.Client, "in")
	txntest.Must(k.t, err)
	copies := []checkpoint.GroupOffset{{Topic: "in", ID: described.Topics["in"].ID, Next: next}}
	txntest.Must(k.t, k.Begin(k.t.Context(), checkpoint.New(offsets.TopicID{}), copies, time.Now(), func() {}))
}

func (k *task) finish() error {
	_, err := k.Finish()
	return err
}

func (k *task) hasCommitted(topic string, want ...string) {
	k.t.Helper()
	if got := k.Committed(topic); !slices.Equal(got, want) {
		k.t.Errorf("%s has %q, want %q", topic, got, want)
	}
}

// hasCommittedNothing first fences the task, as its next session would.
func (k *task) hasCommittedNothing() {
	k.t.Helper()
	txntest.Must(k.t, Fence(k.t.Context(), k.Stage, 0))
	k.hasCommitted("out")
	k.hasCommitted(k.Rules.Changelog())
	if position, jobs := k.store.Position(), k.Release(); position != 0 || len(jobs) > 0 {
		k.t.Errorf("the store is at offset %d, and %d jobs were released", position, len(jobs))
	}
}

func TestATransactionHoldsOneBatchAndEndsWithItsCheckpoint(t *testing.T) {
	k := newTask(t)
	k.change("first", 1)
	k.begin(7)
	k.change("second", 1)
	txntest.Must(t, k.finish())
	k.hasCommitted("out", "first")
	k.hasCommitted(k.Rules.Changelog(), "first", string(checkpoint.Key))
	committed, err := group.TaskOffsets(t.Context(), k.Stage, 0, []string{"in"})
	if txntest.Must(t, err); committed[0].Next != 7 || k.store.Position() != 2 {
		t.Errorf("the group is at %+v and the store at %d, want 7 and 2", committed, k.store.Position())
	}
	k.begin(8)
	txntest.Must(t, k.finish())
	k.hasCommitted("out", "first", "second")
}

func TestAJobIsReleasedOnlyAfterTheBatchThatItAwaits(t *testing.T) {
	k := newTask(t)
	releases := func(want int, when string) {
		t.Helper()
		if got := len(k.Release()); got != want {
			t.Errorf("%s, %d jobs are released, want %d", when, got, want)
		}
	}
	var job core.Job
	k.Hold(job, core.FlushedBatch)
	k.Hold(job, core.OpenBatch)
	releases(1, "with nothing in flight")
	k.begin(1)
	k.Hold(job, core.FlushedBatch)
	k.Hold(job, core.OpenBatch)
	<-k.Done()
	releases(0, "before the outcome is taken")
	txntest.Must(t, k.finish())
	releases(2, "after the first commit")
	k.begin(2)
	txntest.Must(t, k.finish())
	releases(1, "after the second")
}

func TestAFencedTaskCommitsNothing(t *testing.T) {
	k := newTask(t)
	k.change("key", 1)
	k.Hold(*new(core.Job), core.OpenBatch)
	newProducer(t, k.Rig)
	if k.begin(1); !IsFenced(k.finish()) {
		t.Error("the commit did not fail as fenced")
	}
	k.hasCommittedNothing()
}

// A barrier that the same producer committed afterwards would commit the rest of the failed transaction too.
func TestOneDeniedRecordFailsTheTransactionAndTheProducer(t *testing.T) {
	k := newTask(t)
	k.change("key", 1)
	k.Outbox().Add(&record.Record{Topic: "out", Key: []byte("large"), Value: noise(2 << 20), Offset: 42})
	k.begin(1)
	denial, denied := errors.AsType[*WriteError](k.finish())
	if !denied || !errors.Is(denial, kerr.MessageTooLarge) || len(denial.Records) != 1 || denial.Records[0].Offset != 42 {
		t.Fatalf("got %v, want the denial of the large record alone", denial)
	}
	denial.Records[0].Value = nil
	txntest.Must(t, k.producer.try(t.Context(), denial.Records))
	if _, err := k.producer.CommitBarrier(t.Context()); err == nil {
		t.Error("the producer committed after its failure")
	}
	k.hasCommittedNothing()
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestARequestWithNoReplyEndsNoTransaction(t *testing.T) {
	k := newTask(t)
	k.Broker.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, errors.New("hang up, once"), true
	})
	k.change("key", 1)
	k.begin(1)
	if err := k.finish(); err == nil || !strings.Contains(err.Error(), "may still arrive") {
		t.Errorf("got %v, want the doubt about the request", err)
	}
	k.hasCommittedNothing()
}
