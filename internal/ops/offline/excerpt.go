package offline

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/RaduBerinde/btreemap"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/core"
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
	Select    core.Selection
	// MaxBytes bounds the memory that the selected entries may take.
	MaxBytes int64
	// Progress is told now and then which offset has been read.
	Progress func(offset int64)
}

// Load reads a task's changelog, and returns a processor that holds the selected entries. It is only for
// the methods that inspect.
func Load(ctx context.Context, stage *link.Stage, agreed *journal.Agreement, x Excerpt) (*core.Processor, error) {
	l := loader{Excerpt: x, store: newExcerptStore(), checkpoint: []byte("{}")}
	if err := changelog.Read(ctx, stage, x.Changelog, l.apply); err != nil {
		return nil, err
	}
	last, err := checkpoint.Decode(l.checkpoint)
	if err != nil {
		return nil, err
	}
	if agreed.Clears(last) {
		l.store, last.Totals = newExcerptStore(), last.Totals.Cleared()
	}
	layout := core.Layout{Task: x.Task, Homes: agreed.Homes, FirstLatest: edits.FirstLatest(stage.Rules, agreed)}
	return core.New(stage.Rules, layout, l.store, nil, last.Totals), nil
}

type loader struct {
	Excerpt
	store *excerptStore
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
	} else if l.store.Set(entry, value); l.store.bytes > l.MaxBytes {
		return fmt.Errorf("task %d holds more than %d MiB of what was asked for: ask a running instance, or raise the topology's `memory`", l.Task, l.MaxBytes>>20)
	}
	return nil
}

// excerptStore is a core.Store in memory. It is kept sorted, because it is scanned once for each key.
type excerptStore struct {
	tree  *btreemap.BTreeMap[string, []byte]
	bytes int64
}

func newExcerptStore() *excerptStore {
	return &excerptStore{tree: btreemap.New[string, []byte](16, cmp.Compare[string])}
}

func entryBytes(key, value []byte) int64 { return int64(len(key) + len(value) + 64) }

func (s *excerptStore) Get(key []byte) []byte {
	_, value, _ := s.tree.Get(string(key))
	return value
}

func (s *excerptStore) Set(key, value []byte) {
	s.bytes += entryBytes(key, value)
	if _, old, had := s.tree.ReplaceOrInsert(string(key), append([]byte{}, value...)); had {
		s.bytes -= entryBytes(key, old)
	}
}

func (s *excerptStore) Delete(key []byte) {
	if _, old, had := s.tree.Delete(string(key)); had {
		s.bytes -= entryBytes(key, old)
	}
}

func (s *excerptStore) Scan(from, to []byte, yield func(key, value []byte) bool) {
	for key, value := range s.tree.Ascend(btreemap.GE(string(from)), btreemap.LT(string(to))) {
		if !yield([]byte(key), value) {
			return
		}
	}
}
