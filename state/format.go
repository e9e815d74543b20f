// Package state is a task's store: a write-back cache in front of Pebble, and
// the changelog's record format. It knows nothing of Kafka or of what values
// mean.
//
// A change moves through four layers, and a read asks them in the same order:
//
//  1. the open batch, until [Store.Seal];
//  2. a sealed batch, until [Changes.Committed];
//  3. the cache, which holds only committed changes and what was read;
//  4. Pebble, to which the cache's unapplied changes go every few seconds as
//     one sorted table that also holds their changelog position.
//
// The changelog is the write-ahead log, so Pebble runs without one.
package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

const (
	// Overhead is how many bytes the changelog format adds to a value.
	Overhead = 1

	recordFormat = 1 // the first byte of a changelog value
	storeFormat  = 1 // the number in a store's format file
)

var (
	// ErrLocked means that another process uses the state folder.
	ErrLocked = errors.New("in use by another process")
	// ErrNewerFormat means that a later release wrote the store or the record.
	ErrNewerFormat = errors.New("written in a newer format")
	// ErrMalformed means that a changelog record did not come from a store.
	ErrMalformed = errors.New("malformed changelog record")

	errClosed   = errors.New("the store is closed")
	errEmptyKey = errors.New("a key needs at least one byte")
)

// Identity names the changelog that a store is a copy of.
type Identity struct {
	Cluster   string
	Changelog [16]byte // the topic's id
	Partition int32
}

// EncodeValue returns the value of the changelog record that sets an entry.
func EncodeValue(value []byte) []byte { return append([]byte{recordFormat}, value...) }

// DecodeRecord returns the value in a changelog record, or nil for a tombstone.
func DecodeRecord(key, value []byte) ([]byte, error) {
	switch {
	case len(key) == 0:
		return nil, fmt.Errorf("%w: it has no key; only eosproc may write to a changelog", ErrMalformed)
	case value == nil:
		return nil, nil
	case len(value) == 0 || value[0] == 0:
		return nil, fmt.Errorf("%w: its value names no format; only eosproc may write to a changelog", ErrMalformed)
	case value[0] > recordFormat:
		return nil, fmt.Errorf("%w (%d; this release reads %d): upgrade eosproc", ErrNewerFormat, value[0], recordFormat)
	}
	return value[Overhead:], nil
}

// progress says which state of which changelog a store holds.
type progress struct {
	id       Identity
	position int64
	// asOf is a time since which the changelog must have kept its tombstones
	// for a restore from position to be right.
	asOf time.Time
}

func (p progress) encode() []byte {
	b := binary.BigEndian.AppendUint64(nil, uint64(p.position))
	b = binary.BigEndian.AppendUint64(b, uint64(p.asOf.UnixMilli()))
	b = binary.BigEndian.AppendUint32(append(b, p.id.Changelog[:]...), uint32(p.id.Partition))
	return append(b, p.id.Cluster...)
}

func decodeProgress(b []byte) (progress, error) {
	if len(b) < 36 {
		return progress{}, errors.New("its position record is cut short")
	}
	return progress{
		position: int64(binary.BigEndian.Uint64(b)),
		asOf:     time.UnixMilli(int64(binary.BigEndian.Uint64(b[8:]))),
		id:       Identity{Changelog: [16]byte(b[16:32]), Partition: int32(binary.BigEndian.Uint32(b[32:])), Cluster: string(b[36:])},
	}, nil
}
