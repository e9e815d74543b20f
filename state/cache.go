package state

import (
	"bytes"
	"slices"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// cache holds committed entries in a log of segments, oldest first, with an
// index over them. Neither has pointers for the collector to follow.
//
// New changes join the open generation. freeze ends it and hands its segments
// to an apply, which reads them with no lock: nothing writes to a frozen
// segment, not even a flag, until it is applied. Only applied segments can be
// evicted. Space comes back by shrinking a segment where it stands; moving
// its survivors to the head instead would lose the order of last change.
type cache struct {
	index    hashindex.Index
	segments []segment // by number; 0 is never used
	order    []uint16  // the numbers in use, oldest first
	free     []uint16
	hashes   []uint64 // scratch

	// Changes and reads fill separate segments, as a read is usually
	// superseded at once and its segment then costs nothing to free.
	changeHead, readHead uint16
	segmentBytes         int

	open, applied uint64 // generations
	openBytes     int    // live in the open generation
	logBytes      int    // allocated for all segments
}

func newCache() cache {
	c := cache{segments: make([]segment, 1), open: 1}
	c.index.Reset(0)
	return c
}

func (c *cache) entry(ref uint32) entry { return c.segments[ref>>16].data[ref&0xffff:] }

// find returns the key's slot and reference, or a free slot and 0.
func (c *cache) find(key []byte, hash uint64) (int, uint32) {
	slot, ref := c.index.Probe(hash, c.index.Home(hash))
	for ref != 0 && !bytes.Equal(c.entry(ref).key(), key) {
		slot, ref = c.index.Probe(hash, c.index.After(slot))
	}
	return slot, ref
}

// remember adds what Pebble holds for a key that is not cached, and returns
// the cache's copy.
func (c *cache) remember(key, value []byte, hash uint64) []byte {
	slot, _ := c.find(key, hash)
	ref := c.append(&c.readHead, 0, 0, key, value)
	c.index.Set(slot, hash, ref)
	return c.entry(ref).value()
}

// put takes a committed change. It reports false if that leaves nothing to
// apply, because a key that never reached Pebble was deleted.
func (c *cache) put(key, value []byte, hash uint64, onDisk *filter) bool {
	slot, old := c.find(key, hash)
	var unwritten bool
	if old == 0 {
		unwritten = !onDisk.mayHold(hash)
	} else {
		if c.overwrite(old, value) {
			return true
		}
		unwritten = c.supersede(old)
	}
	if unwritten && value == nil {
		if old != 0 {
			c.index.Remove(slot)
		}
		return false
	}
	var flags byte
	if unwritten {
		flags = flagUnwritten
	}
	c.index.Set(slot, hash, c.append(&c.changeHead, c.open, flags, key, value))
	return true
}

// overwrite replaces a value of the same length in the open generation.
func (c *cache) overwrite(ref uint32, value []byte) bool {
	if value == nil || c.segments[ref>>16].generation != c.open {
		return false
	}
	old := c.entry(ref).value()
	if old == nil || len(old) != len(value) {
		return false
	}
	copy(old, value)
	return true
}

// supersede retires an entry, and reports whether Pebble is sure to lack its key.
func (c *cache) supersede(ref uint32) (unwritten bool) {
	seg, e := &c.segments[ref>>16], c.entry(ref)
	size := e.size()
	seg.live -= size
	if c.frozen(seg) {
		return false
	}
	e[0] |= flagSuperseded
	if seg.generation == c.open {
		c.openBytes -= size
		return e.is(flagUnwritten)
	}
	return e.is(flagTombstone)
}

func (c *cache) frozen(seg *segment) bool {
	return seg.generation > c.applied && seg.generation < c.open
}

func (c *cache) append(head *uint16, generation uint64, flags byte, key, value []byte) uint32 {
	number, need := *head, maxHeaderBytes+len(key)+len(value)
	if data := c.segments[number].data; need > cap(data)-len(data) {
		if need > c.segmentBytes/2 {
			number = c.addSegment(need, generation)
		} else {
			number = c.addSegment(c.segmentBytes, generation)
			*head = number
		}
	}
	seg := &c.segments[number]
	offset := len(seg.data)
	seg.data = appendEntry(seg.data, flags, key, value)
	seg.live += len(seg.data) - offset
	if generation != 0 {
		c.openBytes += len(seg.data) - offset
	}
	return makeRef(number, offset)
}

func (c *cache) addSegment(size int, generation uint64) uint16 {
	if len(c.free) == 0 {
		c.free = append(c.free, uint16(len(c.segments)))
		c.segments = append(c.segments, segment{})
	}
	number := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	c.segments[number] = segment{data: make([]byte, 0, size), generation: generation}
	c.order = append(c.order, number)
	c.logBytes += size
	return number
}

// freeze ends the open generation and returns its segments.
func (c *cache) freeze() [][]byte {
	var frozen [][]byte
	for _, number := range c.order {
		if seg := &c.segments[number]; seg.generation == c.open && seg.live > 0 {
			frozen = append(frozen, seg.data)
		}
	}
	c.open++
	c.changeHead, c.openBytes = 0, 0
	return frozen
}

// eachUnapplied visits every key whose change Pebble may lack, some twice.
func (c *cache) eachUnapplied(visit func(key []byte)) {
	for _, number := range c.order {
		if seg := &c.segments[number]; seg.generation > c.applied {
			eachEntry(seg.data, func(_ int, e entry) { visit(e.key()) })
		}
	}
}

// sparsest returns the segment that shrinks the most, or 0 if every one is
// fuller than the given fraction.
func (c *cache) sparsest(fullness float64) (best uint16) {
	for _, number := range c.order {
		seg := &c.segments[number]
		if float64(seg.live) < fullness*float64(cap(seg.data)) && !c.frozen(seg) && number != c.changeHead && number != c.readHead {
			best, fullness = number, float64(seg.live)/float64(cap(seg.data))
		}
	}
	return best
}

// oldestApplied returns the segment to evict next, or 0 if there is none.
func (c *cache) oldestApplied() uint16 {
	for _, number := range c.order {
		if c.segments[number].generation <= c.applied && number != c.readHead {
			return number
		}
	}
	return 0
}

// eachLive visits the entries of a segment that the index refers to.
func (c *cache) eachLive(number uint16, visit func(slot int, hash uint64, e entry)) {
	if c.segments[number].live == 0 {
		return
	}
	data := c.segments[number].data
	c.hashes = c.hashes[:0]
	eachEntry(data, func(_ int, e entry) { c.hashes = append(c.hashes, hashindex.Hash(e.key())) })
	c.index.Warm(c.hashes)
	hashes := c.hashes
	eachEntry(data, func(offset int, e entry) {
		if slot, ok := c.index.SlotOf(hashes[0], makeRef(number, offset)); ok {
			visit(slot, hashes[0], e)
		}
		hashes = hashes[1:]
	})
}

// shrink rewrites a segment without its superseded entries.
func (c *cache) shrink(number uint16) {
	seg := &c.segments[number]
	if seg.live == 0 {
		c.release(number)
		return
	}
	data := make([]byte, 0, seg.live)
	c.eachLive(number, func(slot int, hash uint64, e entry) {
		c.index.Set(slot, hash, makeRef(number, len(data)))
		data = append(data, e...)
	})
	c.logBytes += cap(data) - cap(seg.data)
	seg.data = data
}

// evict drops an applied segment, whose keys the filter takes over.
func (c *cache) evict(number uint16, onDisk *filter) {
	c.eachLive(number, func(slot int, hash uint64, e entry) {
		c.index.Remove(slot)
		if !e.is(flagTombstone) {
			onDisk.add(hash)
		}
	})
	c.release(number)
}

func (c *cache) release(number uint16) {
	c.logBytes -= cap(c.segments[number].data)
	c.segments[number] = segment{}
	at := slices.Index(c.order, number)
	c.order = slices.Delete(c.order, at, at+1)
	c.free = append(c.free, number)
	c.index.Shrink()
}
