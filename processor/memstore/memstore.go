// Package memstore is a processor.Store in memory, for running a stage without a broker.
package memstore

import (
	"bytes"
	"slices"
)

// Store keeps a map for each first byte, so that a scan sorts only the small space that it reads.
// The zero Store is empty.
type Store struct {
	spaces [256]map[string][]byte
}

// Get returns nil for a missing key.
func (s *Store) Get(key []byte) []byte { return s.spaces[key[0]][string(key)] }

// Set copies key and value.
func (s *Store) Set(key, value []byte) {
	if s.spaces[key[0]] == nil {
		s.spaces[key[0]] = map[string][]byte{}
	}
	s.spaces[key[0]][string(key)] = append([]byte{}, value...)
}

// Delete removes key.
func (s *Store) Delete(key []byte) { delete(s.spaces[key[0]], string(key)) }

// Scan yields [from, to) in order.
func (s *Store) Scan(from, to []byte, yield func(key, value []byte) bool) {
	var keys [][]byte
	for key := range s.spaces[from[0]] {
		if key >= string(from) && key < string(to) {
			keys = append(keys, []byte(key))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	for _, key := range keys {
		if !yield(key, s.Get(key)) {
			return
		}
	}
}

// Len is the number of entries.
func (s *Store) Len() (n int) {
	for _, space := range s.spaces {
		n += len(space)
	}
	return n
}
