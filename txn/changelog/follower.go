package changelog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn/internal/wait"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/topics"
)

// shortTail is the number of changelog offsets that a restore reads without a permit.
const shortTail = 10_000

// ErrStoreTooOld means that the changelog no longer goes back to the local store, which has been deleted.
// The next Follower rebuilds it.
var ErrStoreTooOld = errors.New("the local store is older than the changelog's first record")

// Follower keeps a task's local store a true copy of its changelog partition. One goroutine uses it.
//
//	new --Restore--> restored --Close or Discard--> closed
//
// Its invariants are these:
//
//   - The store holds exactly the committed records below its position.
//   - That position lies just after a record that the store took, and never after a barrier. So the next restore
//     can read that record again and compare it. Barriers are all alike, and would prove nothing.
//   - A doubtful store is deleted, since the changelog can rebuild it. A doubtful changelog stops the task and
//     leaves the store alone, since that may now be the only copy of the state.
//
// To rebuild the store whenever the two differ would be simpler, but it would hide Kafka's loss of committed records.
type Follower struct {
	Stage *link.Stage
	Task  int32
	Log   *slog.Logger
	// Dir is the state folder, and DirPath its name for messages.
	Dir     *state.Dir
	DirPath string
	// Replay reads a range of the changelog, as kafka.Replay does.
	Replay func(context.Context, offsets.Range, func(*kgo.Record) error) error
	// Permits admits the long restores, so that some tasks are running soon, and not all of them late.
	Permits wait.Permits
	// Progress is told now and then how many offsets are left to restore.
	Progress func(left int64)

	// store is nil unless it is open.
	store   *state.Store
	rebuilt bool
}

// Store returns the store, once it is restored.
func (f *Follower) Store() *state.Store { return f.store }

// Rebuilt reports that all of the store came from the changelog in this Restore, so that the local disk
// cannot be to blame for what it holds.
func (f *Follower) Rebuilt() bool { return f.rebuilt }

// Restore opens the store, and brings it up to a barrier that the caller committed after fencing. It returns
// the number of records that it applied, also with an error.
func (f *Follower) Restore(ctx context.Context, described *topics.Description, barrier int64) (applied int64, err error) {
	if err := f.open(described); err != nil {
		return 0, err
	}
	position := f.store.Position()
	if position > barrier {
		return 0, f.Diverged(fmt.Sprintf("ends at offset %d, but the local store has read it to %d", barrier, position))
	}
	f.rebuilt = position == 0
	r := &replay{Follower: f, id: described.Topics[f.Stage.Rules.Changelog()].ID, from: position, next: position, barrier: barrier}
	if err := r.run(ctx); err != nil {
		return r.applied, fmt.Errorf("restoring: %w", err)
	}
	return r.applied, nil
}

// open empties a store that has been away for so long that it may have missed a tombstone. It allows only half
// of a tombstone's life, as the clocks of this machine and the brokers may differ.
func (f *Follower) open(described *topics.Description) (err error) {
	topic := described.Topics[f.Stage.Rules.Changelog()]
	identity := state.Identity{Cluster: described.ClusterID, Changelog: topic.ID, Partition: f.Task}
	f.store, err = f.Dir.Open(f.Stage.Rules.ID, f.Task, identity, max(topic.TombstoneLife()/2, time.Millisecond))
	return err
}

// Diverged returns the error for a changelog that lacks what the store got from it. how says what it does instead.
func (f *Follower) Diverged(how string) error {
	if err := f.store.Preserve(); err != nil {
		f.Log.Warn("the local store could not be marked as one to keep: copy its folder now", "error", err)
	}
	return fault.Task.Errorf("%s/%d %s: Kafka has lost committed records, as an unclean leader election does. The local store is kept. "+
		"Restore the brokers' data if you can; to go on from what Kafka has, which may repeat outputs, delete this task's folder under %s",
		f.Stage.Rules.Changelog(), f.Task, how, f.DirPath)
}

// Discard deletes the store, so that the next Follower rebuilds it.
func (f *Follower) Discard() error {
	store := f.store
	f.store = nil
	return store.Destroy()
}

// Close writes the store's committed changes to Pebble, and drops the others. It may be called in any state.
func (f *Follower) Close() {
	if f.store == nil {
		return
	}
	if err := f.store.Close(); err != nil {
		f.Log.Warn("the local store did not close cleanly, so more of the changelog will be replayed", "error", err)
	}
}

// replay is one reading of the changelog, from the store's position up to the barrier.
type replay struct {
	*Follower
	id            offsets.TopicID
	from, barrier int64
	// next is the offset after the last record that the store took.
	next    int64
	applied int64
	// compared is set once the record before from has been read again.
	compared bool
}

func (r *replay) run(ctx context.Context) error {
	if r.barrier == 0 {
		return r.store.Restored(0)
	}
	r.Progress(r.barrier - r.from)
	if r.barrier-r.from > shortTail {
		if err := r.Permits.Acquire(ctx); err != nil {
			return err
		}
		defer r.Permits.Release()
		r.Log.Info("task restoring", "from", r.from, "to", r.barrier)
	}
	switch err := r.Replay(ctx, r.toRead(), r.take); {
	case errors.Is(err, kerr.OffsetOutOfRange) && r.from > 0:
		r.Log.Info("the changelog no longer goes back as far as the local store, so the store is rebuilt")
		return cmp.Or(r.Discard(), ErrStoreTooOld)
	case err != nil:
		return err
	case r.from > 0 && !r.compared && r.applied == 0: // Compaction removes a record only in favour of a later one.
		return r.Diverged(fmt.Sprintf("lacks the record at offset %d that the local store got from there", r.from-1))
	}
	return r.store.Restored(r.next)
}

// toRead runs from the record that the store took last through the barrier.
func (r *replay) toRead() offsets.Range {
	part := offsets.Range{Topic: r.Stage.Rules.Changelog(), ID: r.id, Partition: r.Task, From: r.from - 1, To: r.barrier + 1}
	if r.from == 0 {
		part.From = kafka.LogStart
	}
	return part
}

func (r *replay) take(change *kgo.Record) error {
	if change.Offset < r.from {
		r.compared = true
		return r.compare(change)
	}
	if !isChange(change) {
		return nil
	}
	if r.applied++; r.applied%4096 == 0 {
		r.Progress(r.barrier - change.Offset)
	}
	r.next = change.Offset + 1
	return r.store.Restore(change.Key, change.Value, change.Offset)
}

func isChange(r *kgo.Record) bool { return !r.Attrs.IsControl() && !bytes.Equal(r.Key, BarrierKey) }

// compare checks the store against the record that it took last, before anything new is applied. They differ
// if the log was cut back and has grown again.
func (r *replay) compare(last *kgo.Record) error {
	if isChange(last) && len(last.Key) > 0 {
		stored := r.store.Get(last.Key)
		if err := r.store.Err(); err != nil {
			return err
		}
		if last.Value == nil && stored == nil || len(last.Value) >= state.Overhead && bytes.Equal(last.Value[state.Overhead:], stored) {
			return nil
		}
	}
	return r.Diverged(fmt.Sprintf("holds another record at offset %d than the local store got from there", last.Offset))
}
