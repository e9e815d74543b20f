package commit

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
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

func newProducer(t *testing.T, rig *txntest.Rig, largeRecords bool) *Producer {
	described, err := topics.Describe(t.Context(), rig.Client, rig.Rules.Written()...)
	txntest.Must(t, err)
	p, err := NewProducer(t.Context(), Config{Stage: rig.Stage, Topics: described, LargeRecords: largeRecords, Retried: func() {}})
	txntest.Must(t, err)
	t.Cleanup(p.Close)
	return p
}

func newTask(t *testing.T) *task {
	rig := txntest.New(t)
	return &task{Rig: rig, Committer: NewCommitter(newProducer(t, rig, false), rig.EmptyStore()), t: t}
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
	newProducer(t, k.Rig, false)
	if k.begin(1); !IsFenced(k.finish()) {
		t.Error("the commit did not fail as fenced")
	}
	k.hasCommittedNothing()
}

func TestOneFailedRecordFailsTheTransaction(t *testing.T) {
	k := newTask(t)
	k.Outbox().Add(&record.Record{Topic: "out", Partition: 5})
	k.change("key", 1)
	k.begin(1)
	if err := k.finish(); err == nil || !strings.Contains(err.Error(), "writing to out/5") {
		t.Errorf("got %v, want the record's failure", err)
	}
	k.hasCommittedNothing()
}

func TestALargeRecordNeedsAnotherProducer(t *testing.T) {
	k := newTask(t)
	k.change("key", usualBatch)
	if k.begin(1); !errors.Is(k.finish(), ErrLargeRecord) {
		t.Error("the usual producer took the record")
	}
	k.hasCommittedNothing()

	txntest.Must(t, k.store.Close())
	k.Committer = NewCommitter(newProducer(t, k.Rig, true), k.EmptyStore())
	k.change("key", usualBatch)
	k.begin(1)
	txntest.Must(t, k.finish())
	k.hasCommitted("out", "key")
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
