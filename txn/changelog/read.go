// Package changelog reads a stage's changelog, which has a partition for each task and holds every change
// to that task's store.
//
// follower.go brings a task's local store up to date, and is the file to read first. read.go looks at a
// changelog from outside: it fences nobody and needs no store.
package changelog

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/link"
)

// BarrierKey is the key of a barrier: the record that a task commits after fencing, to mark the end of what
// it must restore. Its value is always null.
var BarrierKey = []byte("\x00barrier")

// Lost returns the error for a changelog that is not the one that the journal names.
func Lost(stage *link.Stage) error {
	return fault.Stage.Errorf("%s was deleted or recreated, and the stage's state and position with it. The local stores are kept. "+
		"To start over with no state, run `eosproc reset --clear-state --stage %s`", stage.Rules.Changelog(), stage.Name)
}

// Ranges returns the committed offsets of each task's changelog that is not empty.
func Ranges(ctx context.Context, stage *link.Stage) (map[int32]offsets.Range, error) {
	return kafka.CommittedRanges(ctx, stage.Client, stage.Rules.Changelog())
}

// Read gives each the changes in a range of a task's changelog. A nil value deletes its entry.
func Read(ctx context.Context, stage *link.Stage, part offsets.Range, each func(offset int64, entry, value []byte) error) error {
	return kafka.ReadRange(ctx, stage.Cluster, part, func(r *kgo.Record) error {
		value, err := state.DecodeRecord(r.Key, r.Value)
		if err != nil {
			return fmt.Errorf("%s/%d at offset %d: %w", r.Topic, r.Partition, r.Offset, err)
		}
		return each(r.Offset, r.Key, value)
	})
}

// Checkpoints returns the last checkpoint of each task that has one. It reads only the changelog's tails.
func Checkpoints(ctx context.Context, stage *link.Stage) (map[int32]*checkpoint.Checkpoint, error) {
	return new(Tails).Checkpoints(ctx, stage)
}

// Tails spares someone who asks again and again from reading the partitions that have not changed. Any goroutine may use it.
type Tails struct {
	// last has a tail for each task.
	last sync.Map
}

type tail struct {
	of         offsets.Range
	checkpoint *checkpoint.Checkpoint
}

func (t *Tails) lastCheckpoint(ctx context.Context, stage *link.Stage, whole offsets.Range, task int32) (*checkpoint.Checkpoint, error) {
	if known, has := t.last.Load(task); has && known.(tail).of == whole {
		return known.(tail).checkpoint, nil
	}
	c, err := LastCheckpoint(ctx, stage, whole)
	if err == nil {
		t.last.Store(task, tail{whole, c})
	}
	return c, err
}

// Checkpoints is as the function of that name. The caller must not change what it returns.
func (t *Tails) Checkpoints(ctx context.Context, stage *link.Stage) (map[int32]*checkpoint.Checkpoint, error) {
	ranges, err := Ranges(ctx, stage)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	found := map[int32]*checkpoint.Checkpoint{}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(8)
	for task, whole := range ranges {
		readers.Go(func() error {
			c, err := t.lastCheckpoint(ctx, stage, whole, task)
			if c != nil {
				mu.Lock()
				defer mu.Unlock()
				found[task] = c
			}
			return err
		})
	}
	return found, readers.Wait()
}

// LastCheckpoint returns nil if the range has none. It reads ever longer tails, since only aborted
// transactions and the barriers of failed starts can follow the last checkpoint.
func LastCheckpoint(ctx context.Context, stage *link.Stage, part offsets.Range) (*checkpoint.Checkpoint, error) {
	for end, length := part.To, int64(16); end > part.From; end, length = end-length, length*16 {
		var encoded []byte
		err := Read(ctx, stage, part.Between(end-length, end), func(_ int64, entry, value []byte) error {
			if bytes.Equal(entry, checkpoint.Key) {
				encoded = value
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if encoded != nil {
			return checkpoint.Decode(encoded)
		}
	}
	return nil, nil
}
