package state

import (
	"math/bits"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// bloom is a Bloom filter that keeps each key within one word. Its length is
// a power of two.
type bloom []uint64

// keysPerWord gives about one false answer in a hundred.
const keysPerWord = 5

func newBloom(bytes int) bloom { return make(bloom, 1<<(bits.Len(uint(max(bytes/8, 1)))-1)) }

func (b bloom) locate(hash uint64) (word *uint64, mask uint64) {
	mask = 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63) | 1<<(hash>>34&63)
	return b.word(hash), mask
}

func (b bloom) word(hash uint64) *uint64 { return &b[hash&uint64(len(b)-1)] }

func (b bloom) add(hash uint64) {
	word, mask := b.locate(hash)
	*word |= mask
}

// within returns a filter of the same keys that is no larger than bytes.
func (b bloom) within(bytes int) bloom {
	if 8*len(b) <= max(bytes, 8) {
		return b
	}
	folded := newBloom(bytes)
	for i, word := range b {
		folded[i&(len(folded)-1)] |= word
	}
	return folded
}

// filter knows which keys may be in Pebble without being in the cache. Keys
// join it when they are evicted, so a store that fits its cache has none, and
// short-lived keys never load it.
type filter struct {
	current bloom // nil while no key is only in Pebble
	next    bloom // being built from Pebble
	blind   bool  // the first build after a restart has not ended

	firstBytes int // the size to start with
	added      int
	rebuildAt  int
}

func (f *filter) empty() bool { return f.current == nil && !f.blind }

func (f *filter) mayHold(hash uint64) bool {
	if f.current == nil {
		return f.blind
	}
	word, mask := f.current.locate(hash)
	return *word&mask == mask
}

func (f *filter) add(hash uint64) {
	if f.empty() {
		f.install(newBloom(f.firstBytes), 0)
	}
	if f.current != nil {
		f.current.add(hash)
	}
	if f.next != nil {
		f.next.add(hash)
	}
	f.added++
}

// install starts using a complete filter. A rebuild reads every key, so the
// next one waits until a multiple of them was added.
func (f *filter) install(b bloom, keys int) {
	f.current, f.next, f.blind = b, nil, false
	f.added, f.rebuildAt = keys, max(keysPerWord*len(b), 3*keys)
}

func (f *filter) overfull() bool { return f.current != nil && f.next == nil && f.added > f.rebuildAt }

func (f *filter) bytes() int { return 8 * (len(f.current) + len(f.next)) }

// rebuildFilter starts to build a filter with room for a few times the given
// number of keys. It also forgets the keys that were deleted.
func (s *Store) rebuildFilter(keys int) {
	s.filter.next = newBloom(min(max(8*keys, s.filter.firstBytes), s.filterLimit()))
	s.background.Go(func() {
		keys := 0
		hashes := make([]uint64, 0, 1024)
		s.disk.eachKey(func(key []byte) bool {
			keys++
			if hashes = append(hashes, hashindex.Hash(key)); len(hashes) < cap(hashes) {
				return true
			}
			full := hashes
			hashes = hashes[:0]
			return s.extendFilter(full)
		})
		if s.extendFilter(hashes) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.filter.install(s.filter.next, keys)
		}
	})
}

// extendFilter adds to the filter being built, and reports whether to go on.
func (s *Store) extendFilter(hashes []uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filter.next.warm(hashes)
	for _, hash := range hashes {
		s.filter.next.add(hash)
	}
	return s.Err() == nil
}
