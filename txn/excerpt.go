package txn

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/RaduBerinde/btreemap"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/core"
)

// Excerpt names a part of one task's state.
type Excerpt struct {
	Task     int32
	Span     offsets.Range // from Stored.Changelog
	Select   core.Selection
	MaxBytes int64
	Progress func(offset int64) // called now and then
}

// Load reads a task's changelog, and returns a processor that holds the selected entries. It is only for
// the methods that inspect.
func (s *Stored) Load(ctx context.Context, agreed *Agreement, x Excerpt) (*core.Processor, error) {
	store, last, read := newExcerptStore(), []byte("{}"), 0
	err := s.readChangelog(ctx, x.Task, x.Span, func(offset int64, entry, value []byte) error {
		if read++; read%8192 == 0 {
			x.Progress(offset)
		}
		if value != nil && bytes.Equal(entry, checkpointKey) {
			last = value
			return nil
		}
		if value != nil {
			value = x.Select(entry, value)
		}
		if value == nil {
			store.Delete(entry)
		} else if store.Set(entry, value); store.bytes > x.MaxBytes {
			return fmt.Errorf("task %d holds more than %d MiB of what was asked for: ask a running instance, or raise the topology's `memory`", x.Task, x.MaxBytes>>20)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c, err := decodeCheckpoint(last)
	if err != nil {
		return nil, err
	}
	if agreed.Clears(c) {
		store, c.Totals = newExcerptStore(), c.Totals.Cleared()
	}
	layout := core.Layout{Task: x.Task, Homes: agreed.Homes, FirstLatest: agreed.firstLatest(s.rules)}
	return core.New(s.rules, layout, store, nil, c.Totals), nil
}

// excerptStore is a core.Store in memory that stays in order, as it is scanned once for each key.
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
