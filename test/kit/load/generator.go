package load

import (
	"math/bits"
	"math/rand/v2"
)

const (
	// chunkSize is the size of the allocations that values share.
	chunkSize = 256 << 10
	// gapFillChance is how often a key that has a gap fills it, and does not go further ahead.
	gapFillChance = 0.75
)

// Generator gives out one stream. It is not safe for concurrent use.
//
// It has a slot for each key that is under way: first the endless keys, then Open others. Each record
// is a repeat of a recent event, or comes from a slot picked at random. To make an event late, a key
// passes over its number, and sends it at a later pick. A slot whose key has ended takes the next key.
//
// The stream never ends with a gap, because left never falls below withheld: once they are equal, only
// withheld events come. Shuffling a finished list would be simpler, but the benchmark's 120 million
// events do not fit in memory, and a fault campaign does not know its length in advance.
//
// The published benchmark figures rest on the exact sequence of draws from random, which a test in
// package orders pins.
type Generator struct {
	payload Payload
	options Options
	random  *rand.Rand
	counts  Counts

	slots []slot
	// endless is the number of endless keys. Each has the slot whose index is its id.
	endless int
	// opened and ended count the other keys. Only a stream with Options.Keys counts those that ended.
	opened, ended int

	// left is the number of records still to come.
	left int64
	// withheld counts the events that were passed over and are yet to come.
	withheld int64
	// lateDue counts the events to withhold at the next chance, to keep up the share.
	lateDue int64
	// closing is, at the end of the stream, the first slot that may still have a gap.
	closing int

	// recent is a ring of the events that a duplicate may repeat.
	recent []Event
	// chunk is the unused part of the allocation that values are cut from.
	chunk        []byte
	longestValue int
}

// slot is a key under way. It takes 12 bytes, because a load may have ten million.
type slot struct {
	keyID uint32
	// highest is the highest number sent, or zero if the slot was never used.
	highest uint32
	// missing has bit i set while number highest-1-i is withheld, so no event is more than 32 late.
	missing uint32
}

// New returns a generator of the payload's events.
func New(payload Payload, options Options) *Generator {
	options = options.withDefaults()
	g := &Generator{
		payload: payload, options: options, random: rand.New(rand.NewPCG(options.Seed, 0)),
		left: options.Events, recent: make([]Event, options.RepeatWindow),
	}
	for ; payload.Length(g.endless) == Endless; g.endless++ {
		g.slots = append(g.slots, slot{keyID: uint32(g.endless)})
	}
	g.slots = append(g.slots, make([]slot, options.Open)...)
	return g
}

// Next returns the next record, or false after the last. By then no key has a gap, though some may be
// unfinished.
func (g *Generator) Next() (Record, bool) {
	if g.left == 0 {
		return Record{}, false
	}
	if g.chance(g.options.OutOfOrder) {
		g.lateDue++
	}
	record := g.choose()
	g.left--
	g.counts.Events++
	if g.options.Keys > 0 && g.ended == g.options.Keys {
		g.Finish()
	}
	return record, true
}

// Finish cuts the stream short: Next gives out only what closes the gaps.
func (g *Generator) Finish() { g.left = g.withheld }

func (g *Generator) chance(share float64) bool { return share > 0 && g.random.Float64() < share }

func (g *Generator) choose() Record {
	switch {
	case g.left == g.withheld:
		for g.slots[g.closing].missing == 0 {
			g.closing++
		}
		return g.fillGap(&g.slots[g.closing])
	case g.counts.Unique > 0 && g.chance(g.options.Duplicated):
		return g.repeat()
	case g.chance(g.options.Skew):
		return g.step(g.pickEndless())
	}
	s := g.pickOpen()
	record := g.step(s)
	if g.options.Keys > 0 && g.isFree(s) {
		g.ended++
	}
	return record
}

func (g *Generator) repeat() Record {
	g.counts.Duplicated++
	record := g.render(g.recent[g.random.Int64N(min(g.counts.Unique, int64(len(g.recent))))])
	record.Duplicate = true
	return record
}

func (g *Generator) pickEndless() *slot {
	if g.endless == 1 {
		return &g.slots[0]
	}
	return &g.slots[g.random.IntN(g.endless)]
}

// pickOpen returns the slot of a key that has events left, which may be a new key.
func (g *Generator) pickOpen() *slot {
	for {
		i := g.random.IntN(g.options.Open)
		if g.options.OpenFirst && g.opened < g.options.Open {
			i = g.opened
		}
		s := &g.slots[g.endless+i]
		if !g.isFree(s) {
			return s
		}
		if g.options.Keys == 0 || g.opened < g.options.Keys {
			*s = slot{keyID: uint32(g.endless + g.opened)}
			g.opened++
			return s
		}
	}
}

func (g *Generator) isFree(s *slot) bool {
	return s.highest == 0 || s.missing == 0 && int(s.highest) == g.payload.Length(int(s.keyID))
}

// step sends one of a key's events: a withheld one, or a new one, perhaps passing over some.
func (g *Generator) step(s *slot) Record {
	length := g.payload.Length(int(s.keyID))
	canAdvance := func() bool { return int(s.highest) < length && s.missing>>31 == 0 }
	if s.missing != 0 && (!canAdvance() || g.chance(gapFillChance)) {
		return g.fillGap(s)
	}
	if s.highest == 0 {
		g.counts.Keys++
	}
	s.highest++
	s.missing <<= 1
	for g.lateDue > 0 && canAdvance() && g.left > g.withheld+1 {
		s.highest++
		s.missing = s.missing<<1 | 1
		g.lateDue--
		g.withheld++
	}
	return g.sendFirst(s.keyID, s.highest)
}

// fillGap sends the key's lowest withheld event.
func (g *Generator) fillGap(s *slot) Record {
	behind := uint32(bits.Len32(s.missing))
	s.missing &^= 1 << (behind - 1)
	g.withheld--
	g.counts.OutOfOrder++
	record := g.sendFirst(s.keyID, s.highest-behind)
	record.OutOfOrder = true
	return record
}

// sendFirst sends an event for the first time.
func (g *Generator) sendFirst(keyID, number uint32) Record {
	e := Event{KeyID: int(keyID), Number: int(number), Time: g.options.Now()}
	g.recent[g.counts.Unique%int64(len(g.recent))] = e
	g.counts.Unique++
	return g.render(e)
}

func (g *Generator) render(e Event) Record {
	if cap(g.chunk) <= g.longestValue {
		g.chunk = make([]byte, 0, max(g.longestValue, chunkSize))
	}
	key, value := g.payload.Render(g.chunk, e)
	g.chunk, g.longestValue = value[len(value):], max(g.longestValue, len(value))
	return Record{Event: e, Key: key, Value: value[:len(value):len(value)]}
}
