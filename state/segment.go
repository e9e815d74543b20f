package state

import "encoding/binary"

// segment is a run of cache entries. An entry is a byte of flags, the lengths
// of its key and value as varints, the key and the value.
type segment struct {
	data []byte
	live int // bytes of the entries that the index refers to
	// generation counts the apply that takes these entries to Pebble. It is 0
	// for entries that were read from there.
	generation uint64
}

const (
	flagTombstone  = 1 << iota
	flagUnwritten  // Pebble has no value for the key, so deleting it needs no tombstone
	flagSuperseded // the index no longer refers to the entry
)

// A reference to an entry is its segment's number and its offset, 16 bits each.
const (
	maxSegmentBytes = 1 << 16
	maxSegments     = 1 << 16
	maxHeaderBytes  = 1 + 2*binary.MaxVarintLen32
)

func makeRef(segment uint16, offset int) uint32 { return uint32(segment)<<16 | uint32(offset) }

// entry is a view of a segment from the start of an entry.
type entry []byte

func appendEntry(data []byte, flags byte, key, value []byte) []byte {
	if value == nil {
		flags |= flagTombstone
	}
	data = binary.AppendUvarint(append(data, flags), uint64(len(key)))
	data = binary.AppendUvarint(data, uint64(len(value)))
	return append(append(data, key...), value...)
}

func (e entry) is(flag byte) bool { return e[0]&flag != 0 }

// bounds returns where the key starts, where the value starts and where it ends.
func (e entry) bounds() (key, value, end int) {
	if e[1]|e[2] < 0x80 {
		value = 3 + int(e[1])
		return 3, value, value + int(e[2])
	}
	keyLen, n := binary.Uvarint(e[1:])
	valueLen, m := binary.Uvarint(e[1+n:])
	key = 1 + n + m
	return key, key + int(keyLen), key + int(keyLen+valueLen)
}

func (e entry) key() []byte {
	key, value, _ := e.bounds()
	return e[key:value:value]
}

// value is nil for a tombstone.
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

// eachEntry visits the entries of a segment that are not marked as superseded.
func eachEntry(data []byte, visit func(offset int, e entry)) {
	for offset := 0; offset < len(data); {
		e := entry(data[offset:])
		size := e.size()
		if !e.is(flagSuperseded) {
			visit(offset, e[:size])
		}
		offset += size
	}
}
