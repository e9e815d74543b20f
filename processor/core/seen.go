package core

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

const (
	// expirySlack lets expired ids gather, so that they are deleted many to a transaction.
	expirySlack = time.Second
	// mostSightings bounds an id's entry. Beyond it the oldest are joined, which errs towards a duplicate.
	mostSightings = 16
)

// seenID is an id that a turn will remember if it succeeds.
type seenID struct {
	digest [16]byte // of the key, the step and the id, so that an entry's name is small whatever they are
	sighting
}

// sighting is one record that used an id. Whether another is its duplicate depends only on their arrivals.
// The clock merely says when the entry can go.
type sighting struct {
	from, expires int64
	input         uint64 // a hash of its source partition
}

// seenEntry is what the store holds for an id. Format 1 has only the time when it expires.
type seenEntry struct {
	key       []byte
	sightings []sighting
}

// repeats reports whether s is a duplicate of earlier, which was read first. From another partition it may
// have arrived long before that one, and is then no more a duplicate than if it had been read first.
func (s sighting) repeats(earlier sighting) bool {
	return s.from < earlier.expires && (s.input == earlier.input || earlier.from < s.expires)
}

func (e *seenEntry) expires() (last int64) {
	for _, s := range e.sightings {
		last = max(last, s.expires)
	}
	return last
}

func (e *seenEntry) append(dst []byte) []byte {
	last := e.expires()
	dst = record.AppendBytes(binary.AppendVarint(dst, last), e.key)
	for _, s := range e.sightings {
		dst = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, last-s.expires), s.expires-s.from), s.input)
	}
	return dst
}

func (p *Processor) seenName(digest []byte) []byte {
	p.entry = append(append(p.entry[:0], spaceSeen), digest...)
	return p.entry
}

// readSeen returns an id's entry, whose key is valid until the next use of the store.
func (p *Processor) readSeen(digest []byte) (e seenEntry) {
	stored := p.store.Get(p.seenName(digest))
	if stored == nil {
		return e
	}
	r := record.NewReader(stored)
	last := r.Varint()
	if r.More() {
		if e.key = r.Bytes(); !r.More() {
			r.Fail()
		}
	} else {
		e.sightings = []sighting{{expires: last}}
	}
	for r.More() {
		expires := last - r.Varint()
		e.sightings = append(e.sightings, sighting{expires: expires, from: expires - r.Varint(), input: r.Uvarint()})
	}
	p.check("a dedupe id", r.Err())
	return e
}

// Seen reports whether this step saw id for this key within its time. If not, it remembers the id for
// keep, provided that the record takes effect. It is for steps that do not wait, such as dedupe.
func (tx *Tx) Seen(id []byte, keep time.Duration) bool {
	p, step := tx.processor, &tx.processor.rules.Steps[tx.step]
	if step.Concurrency > 0 {
		panic("Tx.Seen reads the store, which a handler cannot do: put a dedupe step before it")
	}
	seen := tx.sightingOf(id, keep)
	if tx.repeated = slices.ContainsFunc(p.readSeen(seen.digest[:]).sightings, seen.repeats); !tx.repeated {
		tx.seen = append(tx.seen, seen)
	}
	return tx.repeated
}

// SeenInFormat1 reports whether format 1, which kept an id as its record spelled it, saw the result of
// id within its time. It remembers nothing. It is for the dedupe step.
func (tx *Tx) SeenInFormat1(id *expression.Program, name []byte, keep time.Duration) bool {
	if !tx.processor.layout.BeganInFormat1 {
		return false
	}
	spelled, err := id.Text(&tx.scope)
	if err != nil || bytes.Equal(spelled, name) {
		return false
	}
	seen := tx.sightingOf(spelled, keep)
	stored := tx.processor.readSeen(seen.digest[:])
	tx.repeated = stored.key == nil && slices.ContainsFunc(stored.sightings, seen.repeats)
	return tx.repeated
}

func (tx *Tx) sightingOf(id []byte, keep time.Duration) seenID {
	p := tx.processor
	p.value = append(record.AppendString(record.AppendBytes(p.value[:0], tx.scope.Key), p.rules.Steps[tx.step].Name), id...)
	return seenID{xxh3.Hash128(p.value).Bytes(), sighting{
		from: tx.in.earliest(), expires: tx.liveTurn() + keep.Milliseconds(),
		input: uint64(uint16(xxh3.HashString(tx.in.Topic)) + uint16(tx.in.Partition)),
	}}
}

func (p *Processor) keepSeen(k *keyState, id seenID) {
	e := seenEntry{key: k.key(), sightings: append(p.readSeen(id.digest[:]).sightings, id.sighting)}
	if all := e.sightings; len(all) > mostSightings {
		all[1].from, all[1].expires = min(all[0].from, all[1].from), max(all[0].expires, all[1].expires)
		e.sightings = all[1:]
	}
	p.value = e.append(p.value[:0])
	p.store.Set(p.seenName(id.digest[:]), p.value)
	p.addToIndex(spaceExpiry, id.expires, id.digest[:])
	p.budget.taken += 2*overhead + len(p.value)
}

// expire deletes the sightings that no record can repeat any more.
func (p *Processor) expire(entry []byte) {
	at, digest := splitIndexEntry(entry)
	p.store.Delete(entry)
	e := p.readSeen(digest)
	over := func(s sighting) bool { return s.expires <= at }
	if !slices.ContainsFunc(e.sightings, over) {
		return
	}
	if e.key = slices.Clone(e.key); p.holdsOlder(e.key, at) {
		again := min(max(p.clock-e.sightings[0].expires, time.Minute.Milliseconds()), time.Hour.Milliseconds())
		p.addToIndex(spaceExpiry, p.clock+again, digest)
	} else if e.sightings = slices.DeleteFunc(e.sightings, over); len(e.sightings) == 0 {
		p.store.Delete(p.seenName(digest))
	} else {
		p.value = e.append(p.value[:0])
		p.store.Set(p.seenName(digest), p.value)
	}
}

// holdsOlder reports whether the key may hold a record that arrived before a time. An id of format 1 names
// no key, so any key of the task counts.
func (p *Processor) holdsOlder(key []byte, than int64) bool {
	if anyHeld := p.totals.Held+p.totals.OpenLetters > 0; !anyHeld || key == nil {
		return anyHeld
	}
	const worthLooking = 16
	k := p.load(key)
	if k.letters > 0 || k.early > 0 || len(k.lines) > 0 || k.queued() > worthLooking {
		return true
	}
	for slot := k.head; slot < k.tail; slot++ {
		if held, _ := p.peek(place{k, laneQueue, slot}); held != nil && held.earliest() < than {
			return true
		}
	}
	return false
}
