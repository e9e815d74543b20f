package txn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/jsondoc"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
)

// spellingsRecord is core.Spellings as the journal holds it.
type spellingsRecord struct {
	Members jsondoc.MemberOrders `json:"members,omitempty"`
	// The other spellings are Count entries, in the journal records that have this Key, from offset From
	// up to To. Instances that upgrade at once each write their own, under their own key.
	Key   string `json:"key,omitempty"`
	From  int64  `json:"from,omitempty"`
	To    int64  `json:"to,omitempty"`
	Count int64  `json:"count,omitempty"`
	// Merged is set if some name has several keys. Cleared is the agreement's, when they were found.
	Merged  bool  `json:"merged,omitempty"`
	Cleared int64 `json:"cleared,omitempty"`

	UnrelatedKafkaKeys bool `json:"unrelated_kafka_keys,omitempty"`
}

// spellingEntry is an entry of a spellingTable. A journal record holds a list of them.
type spellingEntry struct {
	Name []byte `json:"name"`
	Keys []byte `json:"keys"`
}

// spellingTable holds the stored keys of each name. It is a store, so that it may outgrow the memory,
// and all of a stage's tasks share it.
type spellingTable struct {
	mu    sync.Mutex
	store *state.Store
	next  int64 // stands for the changelog offset of the next change
}

// The first byte of a spellingTable's entry.
const (
	jsonName = 'j'
	textName = 't'
)

func spellingName(name []byte, isText bool) []byte {
	if isText {
		return append([]byte{textName}, name...)
	}
	return append([]byte{jsonName}, name...)
}

// openSpellingTable keeps what an earlier process left under the same id.
func openSpellingTable(dir *state.Dir, stage, id string) (*spellingTable, error) {
	store, err := dir.Open(stage+"#spellings", 0, state.Identity{Cluster: id}, math.MaxInt64)
	return &spellingTable{store: store}, err
}

func (t *spellingTable) get(name []byte, isText bool) [][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return splitKeys(bytes.Clone(t.store.Get(spellingName(name, isText))))
}

func splitKeys(joined []byte) (keys [][]byte) {
	for r := record.NewReader(joined); r.More(); {
		keys = append(keys, r.Bytes())
	}
	return keys
}

// put is for filling the table, before it is shared. No keys delete the entry.
func (t *spellingTable) put(e spellingEntry) error {
	var value []byte
	if len(e.Keys) > 0 {
		value = state.EncodeValue(e.Keys)
	}
	t.next++
	return t.store.Restore(e.Name, value, t.next-1)
}

// loadedSpellings is zero for a stage with no keys from format 1, and has no table if the members' order says it all.
type loadedSpellings struct {
	*core.Spellings
	table *spellingTable
}

// err reports that a key may have been missed, so that nothing may be committed.
func (l loadedSpellings) err() error {
	if l.table == nil || l.table.store.Err() == nil {
		return nil
	}
	return fatalf("reading the local copy of the keys' spellings, which the next start repairs: %w", l.table.store.Err())
}

func (a *agreement) spellings() *spellingsRecord {
	if a.history.upgrade == nil {
		return nil
	}
	return a.history.upgrade.Spellings
}

func (s *stage) loadSpellings(ctx context.Context, agreed *agreement, dir *state.Dir) (l loadedSpellings, err error) {
	stored := agreed.spellings()
	if stored == nil || s.rules.Key == nil {
		return l, nil
	}
	l.Spellings = &core.Spellings{
		Members: stored.Members, Merged: stored.Merged && agreed.Cleared == stored.Cleared, UnrelatedKafkaKeys: stored.UnrelatedKafkaKeys,
	}
	if stored.Count == 0 {
		return l, nil
	}
	if l.table, err = openSpellingTable(dir, s.rules.ID, stored.Key); err != nil {
		return loadedSpellings{}, err
	}
	if l.table.store.Position() < stored.Count {
		if err := s.fillSpellings(ctx, l.table, stored); err != nil {
			return loadedSpellings{}, errors.Join(err, l.table.store.Close())
		}
	}
	l.Others = l.table.get
	return l, nil
}

func (s *stage) fillSpellings(ctx context.Context, table *spellingTable, stored *spellingsRecord) error {
	journal := s.rules.Journal()
	err := kafka.ReadRange(ctx, s.engine.plan.Cluster, offsets.Range{Topic: journal, From: stored.From, To: stored.To}, func(r *kgo.Record) error {
		if string(r.Key) != stored.Key {
			return nil
		}
		var entries []spellingEntry
		if err := json.Unmarshal(r.Value, &entries); err != nil {
			return fatalf("%s at offset %d: %w", journal, r.Offset, err)
		}
		for _, e := range entries {
			if err := table.put(e); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && table.next != stored.Count {
		return lostJournal(journal)
	}
	if err != nil {
		return fmt.Errorf("reading the keys' spellings from %s: %w", journal, err)
	}
	return table.store.Restored(stored.Count)
}

// WithSpellings calls use with the stage's spellings, which are nil unless it has keys from format 1.
// They only translate, and park no key. Their table lives in a temporary folder meanwhile.
func (s *Stored) WithSpellings(ctx context.Context, agreed *Agreement, use func(*core.Spellings) error) (err error) {
	var dir *state.Dir
	if stored := agreed.spellings(); stored != nil && stored.Count > 0 {
		folder, err := os.MkdirTemp("", "eosproc-spellings-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		if dir, err = state.OpenDir(folder, state.Options{Memory: 32 * mib, Logger: slog.New(slog.DiscardHandler)}); err != nil {
			return err
		}
		defer func() { _ = dir.Close() }()
	}
	loaded, err := s.loadSpellings(ctx, agreed, dir)
	if err != nil {
		return err
	}
	if loaded.Spellings != nil {
		loaded.Merged = false
	}
	return errors.Join(use(loaded.Spellings), loaded.err())
}
