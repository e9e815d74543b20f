// Package memstore is a task's store in memory, for running or inspecting a stage without a state folder.
package memstore

import (
	"cmp"

	"github.com/RaduBerinde/btreemap"
)

// Store keeps its entries sorted, because a tool may scan it once for each key. The zero Store is empty.
type Store struct {
	tree  *btreemap.BTreeMap[string, []byte]
	bytes int64
}

func (s *Store) entries() *btreemap.BTreeMap[string, []byte] {
	if s.tree == nil {
		s.tree = btreemap.New[string, []byte](16, cmp.Compare[string])
	}
	return s.tree
}

// Get returns nil for a missing key.
func (s *Store) Get(key []byte) []byte {
	_, value, _ := s.entries().Get(string(key))
	return value
}

// Set copies key and value.
func (s *Store) Set(key, value []byte) {
	s.bytes += entryBytes(key, value)
	if _, old, had := s.entries().ReplaceOrInsert(string(key), append([]byte{}, value...)); had {
		s.bytes -= entryBytes(key, old)
	}
}

// Delete removes key.
func (s *Store) Delete(key []byte) {
	if _, old, had := s.entries().Delete(string(key)); had {
		s.bytes -= entryBytes(key, old)
	}
}

// Scan yields the entries from from up to, but not including, to. It finds each anew, so yield may change the store.
func (s *Store) Scan(from, to []byte, yield func(key, value []byte) bool) {
	key, value, found := s.first(btreemap.GE(string(from)), to)
	for found && yield([]byte(key), value) {
		key, value, found = s.first(btreemap.GT(key), to)
	}
}

func (s *Store) first(from btreemap.LowerBound[string], to []byte) (key string, value []byte, found bool) {
	for key, value := range s.entries().Ascend(from, btreemap.LT(string(to))) {
		return key, value, true
	}
	return "", nil, false
}

// Len is the number of entries.
func (s *Store) Len() int { return s.entries().Len() }

// Bytes estimates the memory that the entries take.
func (s *Store) Bytes() int64 { return s.bytes }

func entryBytes(key, value []byte) int64 { return int64(len(key) + len(value) + 64) }
