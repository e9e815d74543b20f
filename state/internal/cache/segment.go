package cache

import (
	"encoding/binary"
	"iter"
)

// segment is a run of entries in one allocation.
type segment struct {
	data []byte
	// live counts the bytes of the entries that the index refers to.
	live int
	// generation is the one that these changes belong to. It is 0 for entries that were read from disk.
	generation Generation
}

// A reference to an entry is its segment's number and its offset there, in 16 bits each. An entry
// that is larger than a segment has one to itself, at offset 0.
const (
	maxSegmentBytes = 1 << 16
	maxSegments     = 1 << 16
)

func makeRef(segment uint16, offset int) uint32 { return uint32(segment)<<16 | uint32(offset) }

func splitRef(ref uint32) (segment uint16, offset int) { return uint16(ref >> 16), int(ref & 0xffff) }

// entry is a segment's bytes from the start of an entry on. An entry is a byte of flags, the lengths
// of its key and value as varints, the key and the value.
type entry []byte

const maxHeaderBytes = 1 + 2*binary.MaxVarintLen32

const (
	// flagTombstone says that the key has no value.
	flagTombstone = 1 << iota
	// flagUnwritten says that the disk has no value for the key, so deleting it needs no tombstone.
	flagUnwritten
	// flagSuperseded says that the index no longer refers to the entry.
	flagSuperseded
)

func appendEntry(data []byte, flags byte, key, value []byte) []byte {
	if value == nil {
		flags |= flagTombstone
	}
	data = binary.AppendUvarint(append(data, flags), uint64(len(key)))
	data = binary.AppendUvarint(data, uint64(len(value)))
	return append(append(data, key...), value...)
}

// entriesIn yields a segment's entries with their offsets, except those that are marked as superseded.
func entriesIn(data []byte) iter.Seq2[int, entry] {
	return func(yield func(int, entry) bool) {
		for offset := 0; offset < len(data); {
			e := entry(data[offset:])
			size := e.size()
			if !e.is(flagSuperseded) && !yield(offset, e[:size]) {
				return
			}
			offset += size
		}
	}
}

func (e entry) is(flag byte) bool { return e[0]&flag != 0 }

// bounds returns where the key starts, where the value starts and where the value ends.
func (e entry) bounds() (key, value, end int) {
	keyLen, n := binary.Uvarint(e[1:])
	valueLen, m := binary.Uvarint(e[1+n:])
	key = 1 + n + m
	return key, key + int(keyLen), key + int(keyLen+valueLen)
}

func (e entry) key() []byte {
	key, value, _ := e.bounds()
	return e[key:value:value]
}

// value returns nil for a tombstone.
func (e entry) value() []byte {
	if e.is(flagTombstone) {
		return nil
	}
	_, value, end := e.bounds()
	return e[value:end:end]
}

func (e entry) size() int {
	_, _, end := e.bounds()
	return end
}
