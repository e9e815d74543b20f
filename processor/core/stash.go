package core

import (
	"bytes"
	"math"
	"runtime"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
)

// lane is a part of a key's stash. The values are stored.
type lane byte

const (
	laneEarly   lane = 'e' // by number: records that came before their turn
	laneQueue   lane = 'q' // by slot: admitted records, in line
	laneTrailer lane = 't' // by number: the tombstone that came after that early record
	laneClock   lane = 'w' // by line and slot: records that wait for the stage's clock
)

// place is where a record is held.
type place struct {
	owner *keyState
	lane  lane
	slot  int64
}

// freshStash keeps the records held in this batch. Most are released before it ends, and never stored.
type freshStash struct {
	byPlace map[place]*freshEvent
	order   []*freshEvent // map order is random, and the same input should give the same changelog
}

type freshEvent struct {
	event
	at place // with no owner once it is released
}

func (f *freshStash) find(at place) *freshEvent {
	if at.owner.fresh == 0 {
		return nil
	}
	return f.byPlace[at]
}

func (p *Processor) stashEntry(at place) []byte {
	p.entry = appendOrdered(append(entryOf(p.entry[:0], spaceStash, at.owner.key()), byte(at.lane)), at.slot)
	return p.entry
}

func (p *Processor) hold(at place, e *event) {
	if p.fresh.byPlace == nil {
		p.fresh.byPlace = map[place]*freshEvent{}
	}
	held := &freshEvent{*e, at}
	p.fresh.byPlace[at] = held
	p.fresh.order = append(p.fresh.order, held)
	at.owner.fresh++
	p.budget.taken += overhead
	p.totals.Held++
	at.owner.dirty = true
}

// peek returns the record held at a place, or nil.
func (p *Processor) peek(at place) (e *event, stored bool) {
	if held := p.fresh.find(at); held != nil {
		return &held.event, false
	}
	if !at.owner.stored {
		return nil, false
	}
	value := p.store.Get(p.stashEntry(at))
	if value == nil {
		return nil, false
	}
	return p.decodeHeld(value), true
}

func (p *Processor) decodeHeld(value []byte) *event {
	r := record.NewReader(bytes.Clone(value))
	held := readEvent(&r)
	p.check("a held record", r.Err())
	return &held
}

func (p *Processor) unhold(at place) {
	if held := p.fresh.find(at); held != nil {
		delete(p.fresh.byPlace, at)
		held.at.owner = nil
		at.owner.fresh--
	} else {
		p.store.Delete(p.stashEntry(at))
	}
	p.totals.Held--
	at.owner.dirty = true
}

func (p *Processor) flushStash() {
	for group := range slices.Chunk(p.fresh.order, Lookahead) {
		warmHeld(group)
		for _, held := range group {
			if owner := held.at.owner; owner != nil {
				p.value = held.append(p.value[:0])
				p.store.Set(p.stashEntry(held.at), p.value)
				owner.stored, owner.fresh = true, 0 // so that peek looks there; its entry follows in this batch
			}
		}
	}
	p.fresh = freshStash{}
}

// warmHeld loads what storing these records will read, so that the waits for memory overlap.
func warmHeld(group []*freshEvent) {
	var sum byte
	for _, held := range group {
		if owner := held.at.owner; owner != nil {
			sum += owner.inline[0] + byte(len(owner.entry)) + byte(owner.fresh) + record.Warm(held.Value)
		}
	}
	runtime.KeepAlive(sum)
}

// scanLane yields a lane's slots from one on, in order, with their stored values.
func (p *Processor) scanLane(from place, yield func(slot int64, value []byte) bool) {
	p.flushStash()
	start := bytes.Clone(p.stashEntry(from))
	end := prefixEnd(start[:len(start)-orderedLen])
	p.scan(start, end, func(entry, value []byte) bool {
		return yield(readOrdered(entry[len(entry)-orderedLen:]), value)
	})
}

func (p *Processor) enqueue(k *keyState, e *event) {
	p.hold(place{k, laneQueue, k.tail}, e)
	k.tail++
}

func (p *Processor) enqueueFirst(k *keyState, e *event) {
	k.head--
	p.hold(place{k, laneQueue, k.head}, e)
}

func (p *Processor) replaceHead(k *keyState, e *event) {
	at := place{k, laneQueue, k.head}
	p.unhold(at)
	p.hold(at, e)
	p.budget.taken += e.Size()
}

func (p *Processor) dequeue(k *keyState) {
	p.unhold(place{k, laneQueue, k.head})
	if k.head++; k.head == k.tail {
		k.head, k.tail = 0, 0
	}
}

// lowestEarly returns the early record with the lowest number.
func (p *Processor) lowestEarly(k *keyState) *event {
	lowest := &event{number: math.MaxInt64}
	p.scanLane(place{k, laneEarly, k.next}, func(slot int64, value []byte) bool {
		if lowest = p.decodeHeld(value); lowest.number != slot {
			p.check("a held record", record.ErrMalformed)
		}
		return false
	})
	return lowest
}
