package core

import "github.com/eosproc/eosproc/internal/record"

// Kept is a record that a store entry holds: in a stash, or as an open dead letter.
type Kept struct {
	Key    string
	Origin Origin
	Letter int64 // the serial of its dead letter; zero in a stash
	Reason Reason
}

// KeepsRecord reports whether a store entry is one that holds a record.
func KeepsRecord(entry []byte) bool { return entry[0] == spaceStash || entry[0] == spaceLetter }

// KeptIn reads an entry that KeepsRecord.
func KeptIn(entry, value []byte) (Kept, error) {
	if len(entry) <= orderedLen {
		return Kept{}, record.ErrMalformed
	}
	var p Processor
	name := record.NewReader(entry[1:])
	key := string(name.Bytes())
	if entry[0] == spaceStash {
		held := p.decodeHeld(value)
		return Kept{Key: key, Origin: originOf(&held.Record)}, p.err
	}
	l := p.decodeLetter(readOrdered(entry[len(entry)-orderedLen:]), value)
	return Kept{Key: key, Origin: originOf(&l.event.Record), Letter: l.serial, Reason: l.reason}, p.err
}
