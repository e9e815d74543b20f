package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/offsets"
)

const (
	// Overhead is how many bytes the changelog format adds to a value.
	Overhead = 1

	// recordFormat is the first byte of a changelog value.
	recordFormat = 1
	// storeFormat is the number in a store's format file.
	storeFormat = 1
)

var (
	// ErrNewerFormat means that a later release wrote the store or the changelog record.
	ErrNewerFormat = fault.Stage.Errorf("written in a newer format")
	// ErrMalformed means that a changelog record did not come from a store.
	ErrMalformed = fault.Task.Errorf("malformed changelog record")
)

// Identity names the changelog that a store is a copy of.
type Identity struct {
	Cluster string
	// Changelog is the topic's id.
	Changelog offsets.TopicID
	Partition int32
}

func (id Identity) differs(other Identity) bool {
	return id.Cluster != other.Cluster || id.Partition != other.Partition || id.Changelog.Differs(other.Changelog)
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
		return nil, fmt.Errorf("%w: its value does not start with a format number; only eosproc may write to a changelog", ErrMalformed)
	case value[0] > recordFormat:
		return nil, fmt.Errorf("%w (format %d, and this release reads format %d); upgrade eosproc", ErrNewerFormat, value[0], recordFormat)
	}
	return value[Overhead:], nil
}

// progress says which state of which changelog a store holds.
type progress struct {
	id Identity
	// position is the next changelog offset to read.
	position int64
	// asOf is when the store last had the whole changelog, or began to be rebuilt. Going on from
	// position is right only if Kafka has kept every tombstone since then.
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
		return progress{}, errors.New("the record of its changelog position is cut short")
	}
	return progress{
		position: int64(binary.BigEndian.Uint64(b)),
		asOf:     time.UnixMilli(int64(binary.BigEndian.Uint64(b[8:]))),
		id:       Identity{Changelog: [16]byte(b[16:32]), Partition: int32(binary.BigEndian.Uint32(b[32:])), Cluster: string(b[36:])},
	}, nil
}
