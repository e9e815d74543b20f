package core

import (
	"encoding/binary"
	"slices"
)

// Under the latest rule, events at one position are told apart by the digests of their identities. The
// first few are in the key's entry. The others are spread over buckets by their own bits, so a record reads
// one bucket however many there are, and a new position deletes a bounded number of entries.
//
// No digest is forgotten while the position stands, or its event could come out twice. So an event that
// would be one too many is a dead letter.
const (
	digestBytes = 8
	inlineTies  = 32
	tieBuckets  = 128 // in the slots of spacePrints that follow the ring

	// MostTies is the number of different events that a key can have at one position.
	MostTies = 1 << 15
)

func (n *positionNotes) hasBuckets() bool { return len(n.digests) == inlineTies*digestBytes }

func (p *Processor) bucketEntry(k *keyState, digest uint64) []byte {
	p.entry = append(entryOf(p.entry[:0], spacePrints, k.key()), byte(ringPages+digest%tieBuckets))
	return p.entry
}

func holdsDigest(digests []byte, digest uint64) bool {
	for ; len(digests) >= digestBytes; digests = digests[digestBytes:] {
		if binary.LittleEndian.Uint64(digests) == digest {
			return true
		}
	}
	return false
}

// hadEvent reports whether the record in tx, whose identity has this digest, has been at the key's position.
func (p *Processor) hadEvent(k *keyState, n *positionNotes, tx *Tx, digest uint64) bool {
	return holdsDigest(n.digests, digest) ||
		n.hasBuckets() && holdsDigest(p.store.Get(p.bucketEntry(k, digest)), digest) ||
		n.narrow > 0 && p.remembers(k, n.narrow, p.rules.printInFormat1(&tx.scope))
}

// hasRoom reports that an event which hadEvent does not know is new, and can be remembered.
func (n *positionNotes) hasRoom(k *keyState) bool {
	return n.narrow <= Remembered && k.next-n.narrow < MostTies
}

// addTie notes one more event at the key's position.
func (p *Processor) addTie(k *keyState, n *positionNotes, digest uint64) {
	k.next++
	switch {
	case p.rules.Order.DropRepeats:
	case n.hasBuckets():
		entry := p.bucketEntry(k, digest)
		p.value = binary.LittleEndian.AppendUint64(append(p.value[:0], p.store.Get(entry)...), digest)
		p.store.Set(entry, p.value)
		p.budget.taken += overhead + len(entry) + len(p.value)
	case len(n.digests) == 0: // as for nearly every event, so it allocates nothing
		n.digests = binary.LittleEndian.AppendUint64(p.entry[:0], digest)
	default:
		n.digests = binary.LittleEndian.AppendUint64(slices.Clip(n.digests), digest)
	}
	p.setNotes(k, n)
}

// dropTies forgets the events at the key's position, and any fingerprints.
func (p *Processor) dropTies(k *keyState, n *positionNotes) {
	for bucket := uint64(0); n.hasBuckets() && bucket < tieBuckets; bucket++ {
		if entry := p.bucketEntry(k, bucket); p.store.Get(entry) != nil {
			p.store.Delete(entry)
		}
	}
	p.dropPrints(k)
	k.next, k.prints, k.paged = 0, k.prints[:0], false
}
