package state

import (
	"slices"
	"sync"

	"github.com/eosproc/eosproc/internal/hashindex"
	"github.com/eosproc/eosproc/state/internal/cache"
	"github.com/eosproc/eosproc/state/internal/keysort"
)

// minReadsToPrefetch is how many reads of Pebble a run of records must cause before sorting them
// repays a second look at every key.
const minReadsToPrefetch = 64

// Warm is a hint that a few keys will be read next. It loads into the CPU's cache what memory knows of
// them, and reads nothing from Pebble. That saves 6% of the CPU a record with 3 million open keys.
func (s *Store) Warm(keys [][]byte) {
	hashes := make([]uint64, 0, cache.WarmGroup)
	for _, key := range keys[:min(len(keys), cache.WarmGroup)] {
		hashes = append(hashes, hashindex.Hash(key))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := range s.uncommitted.newestFirst {
		b.index.Warm(hashes)
	}
	s.committed.cache.Warm(hashes)
}

// Outgrown reports whether reads are going to Pebble. The more keys a Prefetch has then, the less each costs.
func (s *Store) Outgrown() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.committed.outgrown()
}

func (c *committed) outgrown() bool {
	filter := &c.cache.Filter
	return c.disk.Err() == nil && !filter.Empty() && (c.recentReads >= minReadsToPrefetch || filter.Blind())
}

// Prefetch is a hint that the keys will be read soon. If the store has outgrown its cache, it reads
// those that are not in memory, sorted by key, so that neighbours share Pebble's blocks. That saves a
// fifth of the CPU a record with 10 million open keys. The function keys must not use the store.
func (s *Store) Prefetch(keys func(yield func([]byte) bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outgrown := s.committed.outgrown()
	if s.committed.recentReads = 0; !outgrown {
		return
	}
	// More bytes than this would evict each other before they are used.
	limit := s.committed.entryLimit() / 8
	list := keyLists.Get().(*keyList)
	defer keyLists.Put(list)
	list.fill(keys, limit)
	s.listMissing(list)
	keysort.Sort(list.missing, list.key)
	for _, item := range list.missing {
		if limit < 0 || s.Err() != nil {
			return
		}
		// A key that is listed twice is in memory by the second time.
		key := list.key(item.Ref)
		hash := hashindex.Hash(key)
		if _, known := s.fromMemory(key, hash); !known {
			limit -= len(key) + len(s.committed.fromDisk(key, hash))
		}
	}
}

// listMissing finds the keys that memory knows nothing of.
func (s *Store) listMissing(list *keyList) {
	var ref uint32
	for group := range slices.Chunk(list.hashes, cache.WarmGroup) {
		s.committed.cache.Warm(group)
		for _, hash := range group {
			if _, known := s.fromMemory(list.key(ref), hash); !known {
				list.missing = append(list.missing, keysort.NewItem(list.key(ref), ref))
			}
			ref++
		}
	}
}

// keyList holds copies of the keys of a Prefetch, end to end.
type keyList struct {
	data    []byte
	bounds  []uint32
	hashes  []uint64
	missing []keysort.Item
}

// keyLists saves 5% of the CPU a record with 10 million open keys.
var keyLists = sync.Pool{New: func() any { return new(keyList) }}

// fill empties the list, and then takes keys until it has limit bytes of them.
func (l *keyList) fill(keys func(yield func([]byte) bool), limit int) {
	*l = keyList{l.data[:0], append(l.bounds[:0], 0), l.hashes[:0], l.missing[:0]}
	keys(func(key []byte) bool {
		l.data = append(l.data, key...)
		l.bounds = append(l.bounds, uint32(len(l.data)))
		l.hashes = append(l.hashes, hashindex.Hash(key))
		return len(l.data) < limit
	})
}

func (l *keyList) key(i uint32) []byte { return l.data[l.bounds[i]:l.bounds[i+1]] }
