package core

import (
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// kind marks a record that does not take the usual path through the steps. The values are stored.
type kind uint8

const (
	ordinary  kind = iota
	tombstone      // passes to the sinks without steps
	oversize       // its value and headers were too large to keep
)

const noNumber = -1

// event is a record with what the order rule read from it.
type event struct {
	record.Record
	kind   kind
	reread bool // see wasRead
	// format1 is set if a release that wrote format 1 may have read the record. That release may have
	// called a service for it, so its idempotency keys must be the ones that were sent then.
	format1 bool
	print   fingerprint
	number  int64
	// The record reached Kafka by arrived, and no more than doubt before that.
	arrived, doubt int64

	calls []call // what became of its calls; see calls.go
}

func (e *event) earliest() int64 { return e.arrived - e.doubt }

// The tags of a stored event's optional parts. Never renumber them.
const (
	partDoubt = 1 + iota
	partReread
	partCall // one for each note
)

// notFormat1 is set beside a stored event's kind, where format 1 has a zero.
const notFormat1 = 0x40

// append writes the fields of format 1, and then the optional parts, each after its tag.
// An event is always the last thing in an entry, so its parts end where the entry does.
func (e *event) append(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, byte(e.kind)|flagIf(!e.format1, notFormat1)), uint64(e.print))
	dst = binary.AppendVarint(binary.AppendVarint(dst, e.number), e.arrived)
	dst = e.Append(dst)
	if e.doubt != 0 {
		dst = binary.AppendVarint(append(dst, partDoubt), e.doubt)
	}
	if e.reread {
		dst = append(dst, partReread)
	}
	for i := range e.calls {
		dst = e.calls[i].append(append(dst, partCall))
	}
	return dst
}

func readEvent(r *record.Reader) event {
	head := r.Uvarint()
	e := event{
		kind: kind(head &^ notFormat1), format1: head&notFormat1 == 0, print: fingerprint(r.Uvarint()),
		number: r.Varint(), arrived: r.Varint(), Record: r.Record(),
	}
	for r.More() {
		switch r.Uvarint() {
		case partDoubt:
			e.doubt = r.Varint()
		case partReread:
			e.reread = true
		case partCall:
			e.calls = append(e.calls, readCall(r))
		default:
			r.Fail()
		}
	}
	return e
}
