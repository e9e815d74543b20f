package offline

import (
	"bytes"
	"context"
	"fmt"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/edits"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/link"
)

// Excerpt names a part of one task's state.
type Excerpt struct {
	Task int32
	// Changelog is the task's entry in changelog.Ranges.
	Changelog offsets.Range
	Select    stored.Selection
	// MaxBytes bounds the memory that the selected entries may take.
	MaxBytes int64
	// Progress is told now and then which offset has been read.
	Progress func(offset int64)
}

// Load reads a task's changelog, and returns an inspector of the selected entries.
func Load(ctx context.Context, stage *link.Stage, agreed *journal.Agreement, x Excerpt) (*core.Inspector, error) {
	l := loader{Excerpt: x, store: new(memstore.Store), checkpoint: []byte("{}")}
	if err := changelog.Read(ctx, stage, x.Changelog, l.apply); err != nil {
		return nil, err
	}
	last, err := checkpoint.Decode(l.checkpoint)
	if err != nil {
		return nil, err
	}
	if agreed.Clears(last) {
		l.store, last.Totals = new(memstore.Store), last.Totals.Cleared()
	}
	layout := core.Layout{Task: x.Task, Homes: agreed.Homes, FirstLatest: edits.FirstLatest(stage.Rules, agreed)}
	return core.NewInspector(stage.Rules, layout, l.store, last.Totals), nil
}

type loader struct {
	Excerpt
	store *memstore.Store
	// checkpoint is the last one so far. A changelog holds many, so only the final one is decoded.
	checkpoint []byte
	changes    int
}

func (l *loader) apply(offset int64, entry, value []byte) error {
	if l.changes++; l.changes%8192 == 0 {
		l.Progress(offset)
	}
	if value != nil && bytes.Equal(entry, checkpoint.Key) {
		l.checkpoint = value
		return nil
	}
	if value != nil {
		value = l.Select(entry, value)
	}
	if value == nil {
		l.store.Delete(entry)
	} else if l.store.Set(entry, value); l.store.Bytes() > l.MaxBytes {
		return fmt.Errorf("task %d holds more than %d MiB of what was asked for: ask a running instance, or raise the topology's `memory`", l.Task, l.MaxBytes>>20)
	}
	return nil
}
