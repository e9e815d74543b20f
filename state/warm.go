package state

import "runtime"

// A cache is far larger than the processor's, so nearly every lookup waits for
// main memory twice. The loops here do nothing but load what a group of
// lookups will need; their loads overlap, which lookups' loads cannot.
const warmGroup = 64

// keep stops the compiler from dropping the loads that made up sum.
func keep(sum uint64) { runtime.KeepAlive(sum) }

func (x *index) warm(hashes []uint64) {
	var sum uint64
	for _, hash := range hashes {
		// A search often runs on into the next cache line.
		home := x.home(hash)
		sum += x.slots[home] + x.slots[min(home+4, len(x.slots)-1)]
	}
	keep(sum)
}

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
	c.index.warm(hashes)
	onDisk.current.warm(hashes)
	var refs [warmGroup]uint32
	found := 0
	for _, hash := range hashes {
		if _, refs[found] = c.index.probe(hash, c.index.home(hash)); refs[found] != 0 {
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
