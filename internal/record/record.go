// Package record holds the plain data that every layer passes around, and its stored encoding.
// Start with Record, in record.go.
package record

import "math/bits"

// Header is one Kafka header. Names can repeat, and a nil value differs from an empty one.
type Header struct {
	Key   string
	Value []byte
}

// Record is a Kafka record. A nil key or value differs from an empty one.
//
// On an input, Topic, Partition and Offset are its origin, also after it passed through the inbox or
// the stash. On an output, Topic and Partition are its destination. Its bytes are never modified.
type Record struct {
	Key     []byte
	Value   []byte
	Headers []Header
	// Timestamp is in epoch milliseconds.
	Timestamp int64
	Topic     string
	Partition int32
	Offset    int64
}

// Size is the number of bytes in the key, the value and the headers.
func (r *Record) Size() int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// batchOverhead is the size of a Kafka record batch with no records in it.
const batchOverhead = 61

// WireSize is the size of an uncompressed Kafka batch that holds only r: what a topic's
// max.message.bytes is compared with.
func (r *Record) WireSize() int {
	const attributesAndDeltas = 3
	return batchOverhead + prefixed(attributesAndDeltas+r.ContentSize())
}

// ContentSize is the size of the key, the value and the headers in a Kafka batch, with their lengths.
func (r *Record) ContentSize() int {
	size := prefixed(len(r.Key)) + prefixed(len(r.Value)) + varintLen(len(r.Headers))
	for _, h := range r.Headers {
		size += prefixed(len(h.Key)) + prefixed(len(h.Value))
	}
	return size
}

// Fits reports whether WireSize is within limit. The shortcut for a record far below it saves 1% of the CPU
// a record on the base load.
func (r *Record) Fits(limit int) bool {
	const mostFraming = 128
	return len(r.Headers) == 0 && len(r.Key)+len(r.Value)+mostFraming <= limit || r.WireSize() <= limit
}

// prefixed is the size of n bytes together with their length.
func prefixed(n int) int { return varintLen(n) + n }

// varintLen counts seven bits to a byte, with one bit for the sign.
func varintLen(n int) int { return bits.Len(uint(n))/7 + 1 }
