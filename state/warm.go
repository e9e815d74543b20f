package state

import (
	"runtime"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// A cache is far larger than the processor's, so nearly every lookup waits for
// main memory twice. The loops here do nothing but load what a group of
// lookups will need; their loads overlap, which lookups' loads cannot.
const warmGroup = 64

// keep stops the compiler from dropping the loads that made up sum.
func keep(sum uint64) { runtime.KeepAlive(sum) }

func (b bloom) warm(hashes []uint64) {
	if b == nil {
		return
	}
	var sum uint64
	for _, hash := range hashes {
		sum += *b.word(hash)
	}
	keep(sum)
}

// warm loads the slots, entries and filter words of at most warmGroup keys.
func (c *cache) warm(hashes []uint64, onDisk *filter) {
	c.index.Warm(hashes)
	onDisk.current.warm(hashes)
	var refs [warmGroup]uint32
	found := 0
	for _, hash := range hashes {
		if _, refs[found] = c.index.Probe(hash, c.index.Home(hash)); refs[found] != 0 {
			found++
		}
	}
	var sum uint64
	for _, ref := range refs[:found] {
		sum += c.entry(ref).touch()
	}
	keep(sum)
}

// touch loads the one or two cache lines of a small entry.
func (e entry) touch() uint64 { return uint64(e[0] + e[min(32, len(e)-1)]) }

// Warm is a hint that a few keys will be read next. It reads nothing from Pebble.
func (s *Store) Warm(keys [][]byte) {
	var hashes [warmGroup]uint64
	keys = keys[:min(len(keys), warmGroup)]
	for i, key := range keys {
		hashes[i] = hashindex.Hash(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil {
		s.open.index.Warm(hashes[:len(keys)])
	}
	for _, sealed := range s.sealed {
		if sealed.batch != nil {
			sealed.batch.index.Warm(hashes[:len(keys)])
		}
	}
	s.cache.warm(hashes[:len(keys)], &s.filter)
}
