package cache

import "github.com/eosproc/eosproc/internal/hashindex"

// MaxBytes is the most memory that a cache may be given. It keeps the number of segments well below
// what a reference can name.
const MaxBytes = maxSegments*maxSegmentBytes/2 - 1

// Resize fits new segments and the filter to a budget. It frees no entries; Reclaim does that.
func (c *Cache) Resize(budget int) {
	c.log.segmentBytes = min(max(budget/64, 256), maxSegmentBytes)
	c.Filter.resize(budget)
}

// EntryBytes returns the memory that holds the entries.
func (c *Cache) EntryBytes() int { return c.log.bytes }

// IndexBytes returns the memory of the index and the filter.
func (c *Cache) IndexBytes() int { return c.index.Bytes() + c.Filter.bytes() }

// Exceeds reports whether the entries take more than limit bytes, or are running out of segments.
func (c *Cache) Exceeds(limit int) bool {
	return c.log.bytes > limit || len(c.log.used) > maxSegments*3/4
}

// CanTake reports whether so many more entries would fit even if each needed a segment of its own.
func (c *Cache) CanTake(entries int) bool { return len(c.log.used)+entries < maxSegments }

// Reclaim shrinks or evicts one segment, and returns the bytes of the live entries that it evicted.
// It reports false if nothing can be freed until more is applied.
func (c *Cache) Reclaim() (evicted int, ok bool) {
	// Shrinking keeps more keys cached than evicting does, but it copies them. That is worthwhile for a
	// segment that is half empty, and for a fuller one if the alternative is to wait for the disk.
	oldest, fraction := c.log.oldestApplied(), 0.5
	if oldest == 0 {
		fraction = 0.75
	}
	switch sparse := c.log.sparsest(fraction); {
	case sparse != 0:
		c.shrink(sparse)
	case oldest != 0:
		evicted = c.log.segments[oldest].live
		c.evict(oldest)
	default:
		return 0, false
	}
	return evicted, true
}

// shrink rewrites a segment without its superseded entries.
func (c *Cache) shrink(number uint16) {
	s := &c.log.segments[number]
	if s.live == 0 {
		c.evict(number)
		return
	}
	data := make([]byte, 0, s.live)
	c.eachLive(number, func(slot int, hash uint64, e entry) {
		c.index.Set(slot, hash, makeRef(number, len(data)))
		data = append(data, e...)
	})
	c.log.bytes += cap(data) - cap(s.data)
	s.data = data
}

// evict drops a segment whose live entries are on disk, and hands their keys to the filter.
func (c *Cache) evict(number uint16) {
	c.eachLive(number, func(slot int, hash uint64, e entry) {
		c.index.Remove(slot)
		if !e.is(flagTombstone) {
			c.Filter.add(hash)
		}
	})
	c.log.removeSegment(number)
	c.index.Shrink()
}

// eachLive visits the entries of a segment that the index refers to. It must ask the index, because an
// entry that was superseded while it was frozen has no flag to say so.
func (c *Cache) eachLive(number uint16, visit func(slot int, hash uint64, e entry)) {
	s := c.log.segments[number]
	if s.live == 0 {
		return
	}
	c.hashes = c.hashes[:0]
	for _, e := range entriesIn(s.data) {
		c.hashes = append(c.hashes, hashindex.Hash(e.key()))
	}
	c.index.Warm(c.hashes)
	hashes := c.hashes
	for offset, e := range entriesIn(s.data) {
		if slot, ref := c.index.Find(hashes[0], func(ref uint32) bool { return ref == makeRef(number, offset) }); ref != 0 {
			visit(slot, hashes[0], e)
		}
		hashes = hashes[1:]
	}
}
