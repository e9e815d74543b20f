package cache

import "math/bits"

// Filter knows which keys may be on disk without being cached, so that a new key needs no read. Keys
// join it when they are evicted, so short-lived keys never load it. It is in one of three states:
//
//	empty  Nothing was ever evicted, so no key is only on disk.
//	blind  The store was opened with keys on disk, and the first build has not ended. Any key may be there.
//	ready  current holds every key that is only on disk.
//
// A Bloom filter can neither grow nor forget, so from time to time a new one is built from the disk's
// keys. Keys that are evicted during a build join both.
//
// Pebble's own filters would still cost a search in each table. Against those, this one saves a fifth
// of the CPU a record on ten times the base load.
type Filter struct {
	// current is nil unless the filter is ready, and next is nil except during a build.
	current, next bloom
	blind         bool

	minBytes, maxBytes int
	// keys counts the additions to current. A build is due when it passes rebuildAt.
	keys, rebuildAt int
}

// Empty reports whether every key on disk is also cached.
func (f *Filter) Empty() bool { return f.current == nil && !f.blind }

// Blind reports whether any key may be on disk.
func (f *Filter) Blind() bool { return f.blind }

// SetBlind notes that the disk holds keys that the filter has not seen.
func (f *Filter) SetBlind() { f.current, f.blind = nil, true }

// Overfull reports whether a build is due, and for about how many keys.
func (f *Filter) Overfull() (keys int, due bool) {
	return f.keys, f.current != nil && f.next == nil && f.keys > f.rebuildAt
}

// StartBuild begins a filter with room for a few times the given number of keys.
func (f *Filter) StartBuild(keys int) { f.next = newBloom(min(max(8*keys, f.minBytes), f.maxBytes)) }

// Build adds the hashes of some of the disk's keys to the filter that is being built.
func (f *Filter) Build(hashes []uint64) {
	for _, hash := range hashes {
		f.next.add(hash)
	}
}

// FinishBuild starts to use the filter that was built from so many keys.
func (f *Filter) FinishBuild(keys int) {
	f.current, f.next, f.blind = f.next, nil, false
	// A build reads every key, so the next one waits until their number has tripled.
	f.keys, f.rebuildAt = keys, max(keysPerWord*len(f.current), 3*keys)
}

func (f *Filter) mayHold(hash uint64) bool {
	if f.current == nil {
		return f.blind
	}
	word, mask := f.current.locate(hash)
	return *word&mask == mask
}

func (f *Filter) add(hash uint64) {
	if f.Empty() {
		f.StartBuild(0)
		f.FinishBuild(0)
	}
	f.current.add(hash)
	f.next.add(hash)
	f.keys++
}

func (f *Filter) resize(budget int) {
	f.minBytes, f.maxBytes = min(budget/8, 2<<20), budget/4
	f.current, f.next = f.current.within(f.maxBytes), f.next.within(f.maxBytes)
}

func (f *Filter) bytes() int { return 8 * (len(f.current) + len(f.next)) }

// bloom is a Bloom filter that keeps each key's five bits within one word, so a test costs one load.
// Its length is a power of two. A nil one ignores additions.
type bloom []uint64

// keysPerWord gives about one false answer in a hundred.
const keysPerWord = 5

func newBloom(bytes int) bloom { return make(bloom, 1<<(bits.Len(uint(max(bytes/8, 1)))-1)) }

func (b bloom) word(hash uint64) *uint64 { return &b[hash&uint64(len(b)-1)] }

func (b bloom) locate(hash uint64) (word *uint64, mask uint64) {
	return b.word(hash), 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63) | 1<<(hash>>34&63)
}

func (b bloom) add(hash uint64) {
	if b != nil {
		word, mask := b.locate(hash)
		*word |= mask
	}
}

// warm loads the words of some hashes. The caller must keep the sum alive, or the compiler drops the loads.
func (b bloom) warm(hashes []uint64) (sum uint64) {
	if b != nil {
		for _, hash := range hashes {
			sum += *b.word(hash)
		}
	}
	return sum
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
