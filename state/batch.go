package state

import (
	"bytes"
	"slices"
	"sync"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// batch holds uncommitted changes, one for each key. The key that was changed first comes first.
type batch struct {
	// index refers to changes, counting from 1. Against a Go map, it saves 3% of the CPU a record with
	// 3 million open keys.
	index   hashindex.Index
	changes []change
	data    []byte
}

// change locates a key in its batch's data. The key's changelog value follows it there.
type change struct {
	hash   uint64
	start  int
	keyLen uint32
	// valueLen is 0 for a tombstone. A later value that fits in room overwrites this one.
	valueLen, room uint32
}

// changeBytes is the size of a change.
const changeBytes = 32

// smallBatch is the most keys of a batch that does not need large buffers. Most of a large batch's
// changes come at its end, so every batch starts small, and few hold large buffers at any one time.
// That saves 3% of the CPU a record with 3 million open keys.
const smallBatch = 4096

// These pools let busy stores reuse buffers while idle ones hold none. They save 4% of the CPU a record
// with 3 million open keys.
var smallBatches, largeBatches sync.Pool

func poolFor(keys int) *sync.Pool {
	if keys > smallBatch {
		return &largeBatches
	}
	return &smallBatches
}

func newBatch(expectedKeys int) *batch {
	b, reused := poolFor(expectedKeys).Get().(*batch)
	if !reused {
		b = new(batch)
	}
	b.index.Reset(expectedKeys)
	return b
}

// enlarged returns the same changes in buffers for the given number of keys.
func (b *batch) enlarged(keys int) *batch {
	large := newBatch(keys)
	if cap(large.changes) < keys {
		large.changes = make([]change, 0, keys+keys/8)
	}
	large.changes, large.data = append(large.changes, b.changes...), append(large.data, b.data...)
	for i := range b.changes {
		slot, _ := large.find(b.key(&b.changes[i]), b.changes[i].hash)
		large.index.Set(slot, b.changes[i].hash, uint32(i+1))
	}
	b.recycle()
	return large
}

// recycle keeps the buffers unless they are far larger than the load needs.
func (b *batch) recycle() {
	if keys := len(b.changes); b.bytes() <= 64<<10+4*(len(b.data)+keys*(changeBytes+16)) {
		b.changes, b.data = b.changes[:0], b.data[:0]
		poolFor(keys).Put(b)
	}
}

func (b *batch) bytes() int { return cap(b.data) + cap(b.changes)*changeBytes + b.index.Bytes() }

func (b *batch) key(c *change) []byte {
	end := c.start + int(c.keyLen)
	return b.data[c.start:end:end]
}

// record returns the changelog value, or nil for a tombstone.
func (b *batch) record(c *change) []byte {
	if c.valueLen == 0 {
		return nil
	}
	start := c.start + int(c.keyLen)
	end := start + int(c.valueLen)
	return b.data[start:end:end]
}

// value returns what was set, or nil for a tombstone.
func (b *batch) value(c *change) []byte {
	if c.valueLen == 0 {
		return nil
	}
	return b.record(c)[Overhead:]
}

// find returns a key's slot in the index, and its change if it has one.
func (b *batch) find(key []byte, hash uint64) (int, *change) {
	slot, ref := b.index.Find(hash, func(ref uint32) bool { return bytes.Equal(b.key(&b.changes[ref-1]), key) })
	if ref == 0 {
		return slot, nil
	}
	return slot, &b.changes[ref-1]
}

// put records a key's value, or a tombstone if the value is nil.
func (b *batch) put(key, value []byte, hash uint64) {
	var size uint32
	if value != nil {
		size = uint32(Overhead + len(value))
	}
	slot, c := b.find(key, hash)
	if c == nil {
		b.changes = append(b.changes, change{hash: hash, keyLen: uint32(len(key))})
		b.index.Set(slot, hash, uint32(len(b.changes)))
		c = &b.changes[len(b.changes)-1]
		b.place(c, key, size)
	} else if size > c.room {
		// Doubling keeps a value that grows with every record from filling the batch with old copies.
		b.place(c, key, max(size, 2*c.room))
	}
	c.valueLen = size
	if record := b.record(c); record != nil {
		record[0] = recordFormat
		copy(record[Overhead:], value)
	}
}

// place appends a change's key to the data, with room for a value after it.
func (b *batch) place(c *change, key []byte, room uint32) {
	need := len(key) + int(room)
	if need > cap(b.data)-len(b.data) {
		// The data doubles, because append's smaller steps would copy five times as much.
		b.data = slices.Grow(b.data, max(need, len(b.data)))
	}
	c.start, c.room = len(b.data), room
	b.data = append(b.data, key...)[:c.start+need]
}
