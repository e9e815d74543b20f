// Package cache is the part of a store that keeps committed entries in memory. It does no I/O and has
// no lock. Read cache.go first.
package cache

import (
	"bytes"
	"runtime"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// Cache holds committed changes, and entries that were read from disk. The entries lie in a log of
// segments, oldest first, and an index finds them. Neither has pointers for the collector to follow.
//
// Changes go to disk a generation at a time, and each segment is in one of three states:
//
//	open     It takes changes, or took them since the last Freeze. It can shrink.
//	frozen   Another goroutine is writing it to disk. Nothing in it may change, not even a flag.
//	applied  The disk has all that it holds. It can shrink or be evicted. Reads start in this state.
//
// The index refers only to a key's newest entry. A key that has a value on disk is always in the index
// or in the filter, so a key that is in neither is known to be absent.
//
// Eviction takes the oldest segment, so the keys that were changed longest ago go first. A segment
// shrinks where it stands, because moving its live entries to the end of the log would lose that ranking.
type Cache struct {
	// Against a Go map, this index saves a fifth of the CPU a record with 3 million open keys, partly
	// because more keys fit in the same memory.
	index hashindex.Index
	log   log
	// Filter knows which of the keys that are not cached may be on disk.
	Filter Filter

	// hashes is scratch space.
	hashes []uint64
}

// New returns an empty cache. Call Resize before adding to it.
func New() *Cache {
	c := &Cache{log: log{segments: make([]segment, 1), open: 1}}
	c.index.Reset(0)
	return c
}

// Len returns the number of cached keys.
func (c *Cache) Len() int { return c.index.Len() }

// Get returns a key's value, or nil if it has none. If known is false, only the disk can tell.
func (c *Cache) Get(key []byte, hash uint64) (value []byte, known bool) {
	if _, ref := c.find(key, hash); ref != 0 {
		return c.log.entry(ref).value(), true
	}
	return nil, !c.Filter.mayHold(hash)
}

func (c *Cache) find(key []byte, hash uint64) (slot int, ref uint32) {
	return c.index.Find(hash, func(ref uint32) bool { return bytes.Equal(c.log.entry(ref).key(), key) })
}

// Remember adds the disk's answer for a key that is not cached, and returns the cache's copy of it.
func (c *Cache) Remember(key, value []byte, hash uint64) []byte {
	slot, _ := c.find(key, hash)
	ref := c.log.append(&c.log.readHead, 0, 0, key, value)
	c.index.Set(slot, hash, ref)
	return c.log.entry(ref).value()
}

// Put adds a committed change to the open generation; a nil value deletes the key. It reports false
// if that leaves nothing to write, because the key was deleted before it ever reached the disk.
func (c *Cache) Put(key, value []byte, hash uint64) bool {
	slot, old := c.find(key, hash)
	if old != 0 && c.log.overwrite(old, value) {
		return true
	}
	var flags byte
	if old == 0 && !c.Filter.mayHold(hash) || old != 0 && c.log.supersede(old) {
		flags = flagUnwritten
	}
	if flags == flagUnwritten && value == nil {
		if old != 0 {
			c.index.Remove(slot)
		}
		return false
	}
	c.index.Set(slot, hash, c.log.append(&c.log.changeHead, c.log.open, flags, key, value))
	return true
}

// WarmGroup is the most hashes that Warm takes.
const WarmGroup = 64

// Warm loads into the CPU's cache what Get or Put will need for some keys. A Cache is far larger than
// the CPU's, so nearly every search waits for main memory twice. These loops do nothing but load, so
// their waits overlap.
func (c *Cache) Warm(hashes []uint64) {
	c.index.Warm(hashes)
	sum := c.Filter.current.warm(hashes)
	refs := make([]uint32, 0, WarmGroup)
	for _, hash := range hashes {
		if ref := c.index.Guess(hash); ref != 0 {
			refs = append(refs, ref)
		}
	}
	for _, ref := range refs {
		// A small entry lies in one or two cache lines.
		e := c.log.entry(ref)
		sum += uint64(e[0] + e[min(32, len(e)-1)])
	}
	runtime.KeepAlive(sum)
}
