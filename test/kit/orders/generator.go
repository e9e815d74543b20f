package orders

import (
	"math/bits"
	"math/rand/v2"
)

const (
	recentEvents = 64        // how far back a duplicate reaches
	chunkSize    = 256 << 10 // events share allocations of this size
)

// Event is one record of the stream. Its bytes belong to the caller, who may keep but not modify them.
type Event struct {
	Key, Value []byte
	Type       string
	Sequence   int64
	Duplicate  bool
	OutOfOrder bool // a later event of its order came first
}

// Counts says what a generator has given out so far. Events is Unique + Duplicated.
type Counts struct {
	Events     int64 `json:"events"`
	Unique     int64 `json:"unique"`
	Duplicated int64 `json:"duplicated"`
	OutOfOrder int64 `json:"out_of_order"`
	Orders     int64 `json:"orders"`
}

// openOrder is an order under way, in 12 bytes. With high at zero it is a free slot.
type openOrder struct {
	id   uint32
	high uint32 // the highest number given out
	// missing has bit i set while number high-1-i is withheld, so no event is more than 32 late.
	missing uint32
}

// Generator gives out one stream. It is not safe for concurrent use.
type Generator struct {
	options Options
	script  *script
	random  *rand.Rand

	slots    []openOrder // the first is the hot order's
	lastID   uint32
	left     int64 // records still to give out
	withheld int64 // events that were passed over, and must come before the end
	lateDue  int64 // events to withhold at the next chance, to keep up the share
	closing  int   // at the end, the slots below this one have no gaps
	recent   [recentEvents]eventID
	chunk    []byte
	counts   Counts
}

// New returns a generator, or says which option is out of range.
func New(o Options) (*Generator, error) {
	o = o.withDefaults()
	if err := o.check(); err != nil {
		return nil, err
	}
	return &Generator{
		options: o,
		script:  newScript(o),
		random:  rand.New(rand.NewPCG(o.Seed, 0)),
		slots:   make([]openOrder, 1+o.Open),
		left:    o.Events,
	}, nil
}

// Next returns the next record, or false after the last. By then no order has a gap, though some are
// unfinished.
func (g *Generator) Next() (Event, bool) {
	if g.left == 0 {
		return Event{}, false
	}
	if g.chance(g.options.OutOfOrder) {
		g.lateDue++
	}
	event := g.choose()
	g.left--
	g.counts.Events++
	return event, true
}

// Finish cuts the stream short: Next gives out only what closes the gaps.
func (g *Generator) Finish() { g.left = g.withheld }

// Counts returns the counts so far.
func (g *Generator) Counts() Counts { return g.counts }

// Held is the number of events given out so far that wait for one that is yet to come.
func (g *Generator) Held() (held int64) {
	for _, order := range g.slots {
		if order.missing != 0 {
			held += int64(bits.Len32(order.missing) + 1 - bits.OnesCount32(order.missing))
		}
	}
	return held
}

func (g *Generator) chance(share float64) bool { return share > 0 && g.random.Float64() < share }

func (g *Generator) choose() Event {
	switch {
	case g.left == g.withheld:
		for g.slots[g.closing].missing == 0 {
			g.closing++
		}
		return g.fillGap(&g.slots[g.closing])
	case g.counts.Unique > 0 && g.chance(g.options.Duplicated):
		g.counts.Duplicated++
		event := g.render(g.recent[g.random.Int64N(min(g.counts.Unique, recentEvents))])
		event.Duplicate = true
		return event
	case g.chance(g.options.Skew):
		return g.step(&g.slots[hotOrder])
	}
	order := &g.slots[1+g.random.IntN(g.options.Open)]
	if g.options.OpenFirst && int(g.lastID) < g.options.Open {
		order = &g.slots[1+g.lastID]
	}
	if order.high == 0 || order.missing == 0 && order.high == g.script.length(order.id) {
		g.lastID++
		*order = openOrder{id: g.lastID}
	}
	return g.step(order)
}

// step gives out one of an order's events: a withheld one, or a new one, perhaps passing over some.
func (g *Generator) step(order *openOrder) Event {
	length := g.script.length(order.id)
	canAdvance := func() bool { return order.high < length && order.missing>>31 == 0 }
	if order.missing != 0 && (!canAdvance() || g.chance(0.75)) {
		return g.fillGap(order)
	}
	if order.high == 0 {
		g.counts.Orders++
	}
	order.high++
	order.missing <<= 1
	for g.lateDue > 0 && canAdvance() && g.left > g.withheld+1 {
		order.high++
		order.missing = order.missing<<1 | 1
		g.lateDue--
		g.withheld++
	}
	return g.first(order.id, order.high)
}

// fillGap gives out the order's lowest withheld event.
func (g *Generator) fillGap(order *openOrder) Event {
	behind := uint32(bits.Len32(order.missing))
	order.missing &^= 1 << (behind - 1)
	g.withheld--
	g.counts.OutOfOrder++
	event := g.first(order.id, order.high-behind)
	event.OutOfOrder = true
	return event
}

// first gives out an event for the first time.
func (g *Generator) first(order, sequence uint32) Event {
	id := eventID{order: order, sequence: sequence, time: g.options.Now()}
	g.recent[g.counts.Unique%recentEvents] = id
	g.counts.Unique++
	return g.render(id)
}

func (g *Generator) render(id eventID) Event {
	if need := g.script.maxValue(); cap(g.chunk) < need {
		g.chunk = make([]byte, 0, max(need, chunkSize))
	}
	value, key := g.script.appendValue(g.chunk, id)
	g.chunk = value[len(value):]
	return Event{Key: key, Value: value[:len(value):len(value)], Type: g.script.eventType(id), Sequence: int64(id.sequence)}
}
