package state

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// batch holds uncommitted changes, one for each key, in the order of first change.
type batch struct {
	index   hashindex.Index // refers to changes, counting from 1
	changes []change
	data    []byte
}

// change locates a key in its batch's data. The changelog value follows the key.
type change struct {
	hash     uint64
	start    int
	keyLen   uint32
	valueLen uint32 // 0 for a tombstone
	room     uint32 // for the value
}

const changeBytes = 32

// smallBatch is the most keys of a batch that is not worth large buffers. Most of a large batch's changes
// come at its end, so each batch starts small, and few hold large buffers at any one time.
const smallBatch = 4096

// These let busy stores reuse buffers while idle ones hold none.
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

// record returns the changelog value, nil for a tombstone.
func (b *batch) record(c *change) []byte {
	if c.valueLen == 0 {
		return nil
	}
	start := c.start + int(c.keyLen)
	end := start + int(c.valueLen)
	return b.data[start:end:end]
}

// value returns what was set, nil for a tombstone.
func (b *batch) value(c *change) []byte {
	if c.valueLen == 0 {
		return nil
	}
	return b.record(c)[Overhead:]
}

func (b *batch) find(key []byte, hash uint64) (int, *change) {
	slot, ref := b.index.Probe(hash, b.index.Home(hash))
	for ; ref != 0; slot, ref = b.index.Probe(hash, b.index.After(slot)) {
		if c := &b.changes[ref-1]; bytes.Equal(b.key(c), key) {
			return slot, c
		}
	}
	return slot, nil
}

// put records a key's value, or a tombstone for nil.
func (b *batch) put(key, value []byte, hash uint64) {
	size := 0
	if value != nil {
		size = Overhead + len(value)
	}
	if need := len(key) + size; need > cap(b.data)-len(b.data) {
		b.data = slices.Grow(b.data, max(need, len(b.data))) // append's own steps would copy five times as much
	}
	slot, c := b.find(key, hash)
	if c == nil {
		b.changes = append(b.changes, change{hash: hash, start: len(b.data), keyLen: uint32(len(key)), valueLen: uint32(size), room: uint32(size)})
		b.index.Set(slot, hash, uint32(len(b.changes)))
		b.data = append(b.data, key...)
		if value != nil {
			b.data = append(append(b.data, recordFormat), value...)
		}
		return
	}
	if size > int(c.room) {
		// Doubling keeps a value that grows with every record from filling the batch.
		c.start, c.room = len(b.data), max(uint32(size), 2*c.room)
		b.data = append(append(b.data, key...), make([]byte, c.room)...)
	}
	c.valueLen = uint32(size)
	if record := b.record(c); record != nil {
		record[0] = recordFormat
		copy(record[Overhead:], value)
	}
}

// Changes is a sealed batch on its way to the changelog.
type Changes struct {
	store *Store
	batch *batch // nil when nothing changed, and once committed
}

// All yields a changelog key and value for each changed key, in the order of
// first change; a nil value is a tombstone. It may run on any goroutine while
// the store is in use. The bytes are not copied, and stay valid until Committed.
func (c *Changes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		b := c.batch
		if b == nil {
			return
		}
		for i := range b.changes {
			if !yield(b.key(&b.changes[i]), b.record(&b.changes[i])) {
				return
			}
		}
	}
}

// Committed reports that the changelog has the changes, and that next is the
// offset after them. Call it on the store's goroutine, in seal order. It waits
// while Pebble is too far behind.
func (c *Changes) Committed(next int64) { c.store.commit(c, next) }
