package state

import (
	"sync"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// minReadsToPrefetch is how many reads of Pebble a run of records must cause
// before sorting them repays a second look at every key.
const minReadsToPrefetch = 64

// denseReads is about how many sorted reads it takes for several to share each block of a store that has
// outgrown its cache.
const denseReads = 10_000

// keyList is a reusable list of copied keys.
type keyList struct {
	data  []byte
	ends  []int
	items []sortItem
}

var keyLists = sync.Pool{New: func() any { return new(keyList) }}

func (l *keyList) len() int { return len(l.ends) - 1 }

func (l *keyList) key(i uint32) []byte { return l.data[l.ends[i]:l.ends[i+1]] }

// Prefetch is a hint that the keys will be read soon: it reads those that are
// not cached, in sorted order. It does not call keys while reads are being
// answered from memory.
func (s *Store) Prefetch(keys func(yield func([]byte) bool)) {
	limit := s.prefetchLimit()
	if limit == 0 {
		return
	}
	list := keyLists.Get().(*keyList)
	defer keyLists.Put(list)
	list.data, list.ends = list.data[:0], append(list.ends[:0], 0)
	keys(func(key []byte) bool {
		list.data = append(list.data, key...)
		list.ends = append(list.ends, len(list.data))
		return len(list.data) < limit
	})
	s.readSorted(list, limit)
}

// prefetchLimit returns how many bytes are worth reading ahead. More would
// evict each other before their use.
func (s *Store) prefetchLimit() int {
	s.enter()
	defer s.mu.Unlock()
	worthwhile := s.outgrown()
	if s.recentReads = 0; !worthwhile {
		return 0
	}
	return s.logLimit() / 8
}

// Outgrown reports that reads are going to Pebble. The more keys a Prefetch has then, the less each costs.
func (s *Store) Outgrown() bool {
	s.enter()
	defer s.mu.Unlock()
	return s.outgrown()
}

func (s *Store) outgrown() bool {
	return s.Err() == nil && !s.filter.empty() && (s.recentReads >= minReadsToPrefetch || s.filter.blind)
}

func (s *Store) readSorted(list *keyList, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list.items = list.items[:0]
	for first := 0; first < list.len(); first += warmGroup {
		s.listMisses(list, uint32(first), min(warmGroup, list.len()-first))
	}
	sortItems(list.items, 0, list.key)
	read := s.disk.get
	if len(list.items) > denseReads {
		read = s.disk.getNear
	}
	for _, item := range list.items {
		if limit < 0 || s.Err() != nil {
			return
		}
		// A key may be listed twice.
		key := list.key(item.ref)
		if hash := hashindex.Hash(key); s.needsRead(key, hash) {
			limit -= len(key) + len(s.fromDisk(key, hash, read))
		}
	}
}

// listMisses adds an item for each of a group of keys that is not in memory.
func (s *Store) listMisses(list *keyList, first uint32, count int) {
	var hashes [warmGroup]uint64
	for i := range count {
		hashes[i] = hashindex.Hash(list.key(first + uint32(i)))
	}
	s.cache.warm(hashes[:count], &s.filter)
	for i, hash := range hashes[:count] {
		ref := first + uint32(i)
		if key := list.key(ref); s.needsRead(key, hash) {
			list.items = append(list.items, sortItem{chunkOf(key), ref})
		}
	}
}

func (s *Store) needsRead(key []byte, hash uint64) bool {
	if !s.filter.mayHold(hash) {
		return false
	}
	_, known := s.fromMemory(key, hash)
	return !known
}
