package stored

import (
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// Seen is what a task remembers of one dedupe id.
type Seen struct {
	// Key is the key that used the id. It is nil in format 1, which kept only the time when the id expires.
	Key       []byte
	Sightings []Sighting
}

// Sighting is one record that used an id.
type Sighting struct {
	// From is the record's earliest arrival, and Expires the end of the time in which a repeat is dropped.
	From, Expires int64
	// Input is a hash of the record's source partition.
	Input uint64
}

// SeenEntry appends the name of an id's entry.
func SeenEntry(dst, digest []byte) []byte { return append(append(dst, SeenSpace), digest...) }

// Append encodes the entry.
func (s *Seen) Append(dst []byte) []byte {
	var last int64
	for _, one := range s.Sightings {
		last = max(last, one.Expires)
	}
	dst = record.AppendBytes(binary.AppendVarint(dst, last), s.Key)
	for _, one := range s.Sightings {
		dst = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, last-one.Expires), one.Expires-one.From), one.Input)
	}
	return dst
}

// ReadSeen decodes an entry, whose Key aliases value. A nil value has no sightings.
func ReadSeen(value []byte) (s Seen, err error) {
	if value == nil {
		return s, nil
	}
	r := record.NewReader(value)
	last := r.Varint()
	if !r.More() {
		s.Sightings = []Sighting{{Expires: last}}
	} else if s.Key = r.Bytes(); !r.More() {
		r.Fail()
	}
	for r.More() {
		expires := last - r.Varint()
		s.Sightings = append(s.Sightings, Sighting{Expires: expires, From: expires - r.Varint(), Input: r.Uvarint()})
	}
	return s, r.Err()
}
