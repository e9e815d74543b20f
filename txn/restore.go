package txn

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/state"
)

// shortTail is the number of changelog offsets that a restore reads without waiting for others to end.
const shortTail = 10_000

// restore opens the store and brings it up to the barrier. It returns the number of records applied.
func (s *session) restore(ctx context.Context, ts *topics, barrier int64) (replayed int64, err error) {
	changelog := s.stage.rules.Changelog()
	if err := s.openStore(ts); err != nil {
		return 0, err
	}
	position := s.store.Position()
	if position > barrier {
		return 0, s.diverged(fmt.Sprintf("ends at offset %d, but the local store has read it to %d", barrier, position))
	}
	s.rebuilt = position == 0
	if replayed, err = s.replay(ctx, changelog, position, barrier); err != nil {
		return 0, fmt.Errorf("restoring: %w", err)
	}
	return replayed, nil
}

// replay leaves the store's position just after a record that it took, never after a barrier: barriers
// are all alike, so the next restore could not tell the one that it read from another at that offset.
func (s *session) replay(ctx context.Context, changelog string, position, barrier int64) (replayed int64, err error) {
	if barrier == 0 {
		return 0, s.store.Restored(0)
	}
	s.update(func(status *TaskStatus) { status.RestoreLeft = barrier - position })
	fetchBytes := int32(64 * kib)
	if slots := s.stage.engine.memory.restores; barrier-position > shortTail {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		s.log.Info("task restoring", "from", position, "to", barrier)
		fetchBytes = 512 * kib
	}
	from := kgo.NoResetOffset().At(position - 1)
	if position == 0 {
		from = kgo.NoResetOffset().AtStart()
	}
	client, err := newPartitionReader(s.stage.engine.plan.Cluster, changelog, s.number, from, kgo.FetchMaxPartitionBytes(fetchBytes))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	next, checked := position, position == 0
	err = readThrough(ctx, client, barrier, func(r *kgo.Record) error {
		if r.Offset < position {
			checked = true
			return s.checkLastApplied(r)
		}
		if r.Attrs.IsControl() || bytes.Equal(r.Key, barrierKey) {
			return nil
		}
		if replayed++; replayed%4096 == 0 {
			s.update(func(status *TaskStatus) { status.RestoreLeft = barrier - r.Offset })
		}
		next = r.Offset + 1
		return s.store.Restore(r.Key, r.Value, r.Offset)
	})
	s.stage.metrics.restored.Add(float64(replayed))
	if isOutOfRange(err) && position > 0 {
		s.log.Info("the changelog no longer reaches back to the local store, which is rebuilt")
		return 0, s.destroyStore(errAgain)
	}
	if err != nil {
		return 0, err
	}
	if !checked && replayed == 0 { // compaction removes a record only for a later one
		return 0, s.diverged(fmt.Sprintf("lacks the record at offset %d that the local store got from there", position-1))
	}
	return replayed, s.store.Restored(next)
}

// checkLastApplied compares the store with the changelog record that it last took, before anything new
// is applied. They differ if the log was cut back and has grown again.
func (s *session) checkLastApplied(r *kgo.Record) error {
	if !r.Attrs.IsControl() && len(r.Key) > 0 && !bytes.Equal(r.Key, barrierKey) {
		stored := s.store.Get(r.Key)
		if err := s.store.Err(); err != nil {
			return err
		}
		if r.Value == nil && stored == nil || len(r.Value) >= state.Overhead && bytes.Equal(r.Value[state.Overhead:], stored) {
			return nil
		}
	}
	return s.diverged(fmt.Sprintf("holds another record at offset %d than the local store got from there", r.Offset))
}

func (s *session) diverged(how string) error {
	return fatalf("%s/%d %s: Kafka has lost committed records, as an unclean leader election does. The local store is kept. "+
		"Restore the brokers' data if you can; to go on from what Kafka has, which may repeat outputs, delete this task's folder under %s",
		s.stage.rules.Changelog(), s.number, how, s.stage.engine.plan.StateDir)
}

// destroyStore deletes the store so that the next session rebuilds it, and returns then.
func (s *session) destroyStore(then error) error {
	store := s.store
	s.store = nil
	if err := store.Destroy(); err != nil {
		return err
	}
	return then
}
