package stored

import (
	"bytes"
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// Deletion is what a key remembers of its last tombstone that had no number or position. Package order says
// how it is used.
type Deletion struct {
	// Position and After name the key's newest record at the time: its position under the latest rule, and
	// its number or its rank at that position.
	Position []byte
	After    int64
	// LastLetter is the serial of the task's newest dead letter at the time, if the key had any open.
	LastLetter int64
	// Revivals is how many repeats of that newest record may still bring the key back.
	Revivals int64
	// Uncertain is set if the tombstone may be the repeat of an earlier one.
	Uncertain bool
	// Revived is set once a repeat has brought the key back.
	Revived bool
	// Replaying is set if the last record to arrive was an old one, from before the tombstone.
	Replaying bool
}

const (
	deletionUncertain = 1 << iota
	deletionRevived
	deletionReplaying
	deletionAfterLetters
)

func (d *Deletion) append(dst []byte) []byte {
	dst = append(dst, flagIf(d.Uncertain, deletionUncertain)|flagIf(d.Revived, deletionRevived)|
		flagIf(d.Replaying, deletionReplaying)|flagIf(d.LastLetter != 0, deletionAfterLetters))
	dst = binary.AppendVarint(binary.AppendVarint(record.AppendBytes(dst, d.Position), d.After), d.Revivals)
	if d.LastLetter != 0 {
		dst = binary.AppendVarint(dst, d.LastLetter)
	}
	return dst
}

func readDeletion(r *record.Reader) *Deletion {
	flags := r.Uvarint()
	d := &Deletion{
		Uncertain: flags&deletionUncertain != 0, Revived: flags&deletionRevived != 0, Replaying: flags&deletionReplaying != 0,
		Position: bytes.Clone(r.Bytes()), After: r.Varint(), Revivals: r.Varint(),
	}
	if flags&deletionAfterLetters != 0 {
		d.LastLetter = r.Varint()
	}
	return d
}

// PositionNotes is what a key keeps beside its position under the latest rule.
type PositionNotes struct {
	// Forms says what kind of value each part of the position was.
	Forms []byte
	// Under is the expression that gave the position. It is empty for the expression that the stage first ran
	// with, so a stage whose order.latest was never edited stores nothing here.
	Under []byte
	// Epoch is Totals.PositionEpoch at the time when the position was stored.
	Epoch int64
	// Narrow counts the events at the position that format 1 took, which have fingerprints and no digests.
	Narrow int64
	// Digests identifies the first few of the other events at the position.
	Digests []byte
}

// PositionNotes decodes the key's notes, which the result aliases. A key from format 1 has none.
func (p *Progress) PositionNotes() (PositionNotes, error) {
	if len(p.Notes) == 0 {
		return PositionNotes{Narrow: p.Next}, nil
	}
	r := record.NewReader(p.Notes)
	n := PositionNotes{Forms: r.Bytes(), Under: r.Bytes(), Epoch: int64(r.Uvarint()), Narrow: int64(r.Uvarint()), Digests: r.Bytes()}
	return n, r.Err()
}

// Append encodes the notes for Progress.Notes.
func (n *PositionNotes) Append(dst []byte) []byte {
	dst = record.AppendBytes(record.AppendBytes(dst, n.Forms), n.Under)
	return record.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(n.Epoch)), uint64(n.Narrow)), n.Digests)
}

// PrintEntry appends the name of one of a key's entries in PrintSpace.
func PrintEntry(dst, key []byte, slot byte) []byte { return append(Prefix(dst, PrintSpace, key), slot) }

// Page holds the fingerprints of the numbers just below End.
type Page struct {
	End    int64
	Prints []byte
}

// Start is the lowest number on the page.
func (p Page) Start() int64 { return p.End - int64(len(p.Prints)/PrintBytes) }

// Covers reports whether number n is on the page.
func (p Page) Covers(n int64) bool { return n >= p.Start() && n < p.End }

// At returns the fingerprint of number n, or zero if it is not on the page.
func (p Page) At(n int64) Fingerprint {
	if !p.Covers(n) {
		return 0
	}
	return Fingerprint(binary.LittleEndian.Uint32(p.Prints[(n-p.Start())*PrintBytes:]))
}

// Append encodes the page.
func (p Page) Append(dst []byte) []byte {
	return record.AppendBytes(binary.AppendUvarint(dst, uint64(p.End)), p.Prints)
}

// ReadPage decodes a page, which aliases value. A nil value is an empty page.
func ReadPage(value []byte) (Page, error) {
	if value == nil {
		return Page{}, nil
	}
	r := record.NewReader(value)
	page := Page{End: int64(r.Uvarint()), Prints: r.Bytes()}
	return page, r.Err()
}
