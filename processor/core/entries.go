package core

import (
	"encoding/binary"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
)

// The first byte of a store key says what the entry is. These are stored: never renumber them.
// Byte 0 belongs to the caller.
const (
	spaceKey    = 'k' // key: its keyState
	spaceStash  = 's' // key, lane, slot: a held record
	spacePrints = 'p' // key, slot: a page of older fingerprints
	spaceLetter = 'l' // key, serial: an open dead letter
	spaceSeen   = 'd' // key, step, id: when a dedupe id expires
	spaceAlias  = 'a' // Kafka key: the key that its tombstone deletes; alone: the task's aliasing

	// Indexes: a time and then a key, with no value.
	spaceGap      = 'G' // waiting since
	spaceRetrying = 'R'
	spaceParked   = 'P'
	spaceBusy     = 'B'
	spaceClock    = 'C'
	spaceDue      = 'D' // the time on the stage's clock that the key's lines wait for
	spaceOwed     = 'O' // the earliest turn that a later stage must wait for
	spaceRetryAt  = 'T' // the next attempt
	spaceFinished = 'F' // when last_when held
	spaceExpiry   = 'X' // when a spaceSeen entry, named in place of a key, expires

	spaceDeletedAlias = 'A' // when a tombstone used the spaceAlias entry of a Kafka key
)

// Spaces lists the first bytes of all the entries that a Processor stores.
const Spaces = "ksplGRPBCDOTFXAda"

// KeyEntry appends the store key under which key's state lives, for prefetching.
func KeyEntry(dst, key []byte) []byte { return append(append(dst, spaceKey), key...) }

// entryOf starts a store key in a space that has several entries for a key.
func entryOf(dst []byte, space byte, key []byte) []byte {
	return record.AppendBytes(append(dst, space), key)
}

const orderedLen = 8

// appendOrdered appends n so that the bytes sort as the numbers do.
func appendOrdered(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

func readOrdered(b []byte) int64 { return int64(binary.BigEndian.Uint64(b) ^ 1<<63) }

func indexEntry(dst []byte, space byte, at int64, key []byte) []byte {
	return append(appendOrdered(append(dst, space), at), key...)
}

func splitIndexEntry(entry []byte) (at int64, key []byte) {
	return readOrdered(entry[1:]), entry[1+orderedLen:]
}

// scan reads a space whose store keys all hold a number, and stops at one that is too short for that.
func (p *Processor) scan(from, to []byte, yield func(entry, value []byte) bool) {
	p.store.Scan(from, to, func(entry, value []byte) bool {
		if len(entry) <= orderedLen {
			p.check("an entry's name", record.ErrMalformed)
			return false
		}
		return yield(entry, value)
	})
}

// SpaceEnd returns a store key above every one of a space.
func SpaceEnd(space byte) []byte { return []byte{space + 1} }

// prefixEnd returns a store key above every one that has the prefix and then a number.
func prefixEnd(prefix []byte) []byte {
	const above = "\xff\xff\xff\xff\xff\xff\xff\xff\xff"
	return append(slices.Clip(prefix), above...)
}
