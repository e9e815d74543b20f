package orders

import (
	"bytes"
	"fmt"
	"math/bits"
	"strconv"
)

// Report compares what a checker was fed with what was generated.
type Report struct {
	Expected   int64 `json:"expected"`     // unique events generated
	Seen       int64 `json:"seen"`         // records fed
	Lost       int64 `json:"lost"`         // generated, and never seen intact
	Doubled    int64 `json:"doubled"`      // seen again
	OutOfOrder int64 `json:"out_of_order"` // first seen after a later event of their order
	Altered    int64 `json:"altered"`      // not the key and value of any generated event
}

// OK reports whether every event was seen once, in order and unchanged, and nothing else was.
func (r Report) OK() bool {
	return r.Lost == 0 && r.Doubled == 0 && r.OutOfOrder == 0 && r.Altered == 0
}

func (r Report) String() string {
	return fmt.Sprintf("%d of %d events: %d lost, %d doubled, %d out of order, %d altered",
		r.Seen, r.Expected, r.Lost, r.Doubled, r.OutOfOrder, r.Altered)
}

// Checker audits output against a generator's stream, in one byte for each order. It is not safe for
// concurrent use, but Add and Seen may run while another goroutine uses the generator.
type Checker struct {
	generator *Generator
	seen      []uint8 // by order: bit i is number i+1
	hotSeen   []uint8 // the same for the hot order, running on through the bytes
	hotHigh   uint32
	scratch   []byte
	report    Report
}

// NewChecker returns a checker of g's stream.
func NewChecker(g *Generator) *Checker { return &Checker{generator: g} }

// Add takes the next record of the output. The records of a key must come in their partition's order.
func (c *Checker) Add(key, value []byte) {
	c.add(c.identify(key, value))
}

// AddReshaped is Add for a value that steps may have changed, except for its orderNo and sequenceNo.
func (c *Checker) AddReshaped(value []byte) {
	_, key, _ := bytes.Cut(value, []byte(`"orderNo":"`))
	key, _, _ = bytes.Cut(key, []byte(`"`))
	c.add(c.claimed(key, value))
}

func (c *Checker) add(id eventID, intact bool) {
	c.report.Seen++
	if !intact {
		c.report.Altered++
		return
	}
	var cell *uint8
	var high uint32
	if id.order == hotOrder {
		cell, high = cellAt(&c.hotSeen, (id.sequence-1)/8), c.hotHigh
		c.hotHigh = max(high, id.sequence)
	} else {
		cell = cellAt(&c.seen, id.order)
		high = uint32(bits.Len8(*cell))
	}
	bit := uint8(1) << ((id.sequence - 1) % 8)
	if *cell&bit != 0 {
		c.report.Doubled++
	} else if id.sequence < high {
		c.report.OutOfOrder++
	}
	*cell |= bit
}

func cellAt(cells *[]uint8, i uint32) *uint8 {
	if short := int(i) + 1 - len(*cells); short > 0 {
		*cells = append(*cells, make([]uint8, short)...)
	}
	return &(*cells)[i]
}

// Gaps counts the events that were not seen although a later one of their order was. With none, and nothing
// doubled or out of order, each order's output is a prefix of its events.
func (c *Checker) Gaps() int64 {
	gaps := int64(c.hotHigh)
	for _, cell := range c.hotSeen {
		gaps -= int64(bits.OnesCount8(cell))
	}
	for _, cell := range c.seen {
		gaps += int64(bits.Len8(cell) - bits.OnesCount8(cell))
	}
	return gaps
}

// claimed reads which event a record claims to be, and whether there can be such an event.
func (c *Checker) claimed(key, value []byte) (eventID, bool) {
	script, most := c.generator.script, c.generator.options.Events
	order, _ := strconv.ParseInt(string(bytes.TrimPrefix(key, []byte(script.prefix))), 10, 64)
	sequence := numberAfter(value, sequenceField)
	if order < 0 || order > most || sequence < 1 || sequence > min(most, int64(script.length(uint32(order)))) {
		return eventID{}, false
	}
	return eventID{order: uint32(order), sequence: uint32(sequence)}, true
}

// identify compares a record with the bytes of the event that it claims to be.
func (c *Checker) identify(key, value []byte) (eventID, bool) {
	id, possible := c.claimed(key, value)
	if !possible {
		return id, false
	}
	id.time = CreateTime(value)
	var wantKey []byte
	c.scratch, wantKey = c.generator.script.appendValue(c.scratch[:0], id)
	return id, bytes.Equal(key, wantKey) && bytes.Equal(value, c.scratch)
}

// CreateTime returns the createTime of a generated value, or zero if it has none.
func CreateTime(value []byte) int64 {
	const longestTail = len(timeField) + len("-9223372036854775808") + len(lastField)
	return numberAfter(value[max(0, len(value)-longestTail):], timeField)
}

func numberAfter(value []byte, field string) int64 {
	_, rest, _ := bytes.Cut(value, []byte(field))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	n, _ := strconv.ParseInt(string(digits), 10, 64)
	return n
}

// Report compares the records fed so far with the stream. Call it once the generator has ended.
func (c *Checker) Report() Report {
	g, report := c.generator, c.report
	report.Expected = g.counts.Unique

	generated := make([]uint8, g.lastID+1) // by order, its number of events
	for order := 1; order < len(generated); order++ {
		generated[order] = uint8(g.script.length(uint32(order)))
	}
	for _, order := range g.slots[1:] {
		generated[order.id] = uint8(order.high)
	}
	report.Lost = report.Expected
	tally := func(cell uint8, events int64) {
		wanted := uint8(1<<min(max(events, 0), 8) - 1)
		report.Lost -= int64(bits.OnesCount8(cell & wanted))
		report.Altered += int64(bits.OnesCount8(cell &^ wanted))
	}
	for order, cell := range c.seen {
		if order < len(generated) {
			tally(cell, int64(generated[order]))
		} else {
			tally(cell, 0)
		}
	}
	for i, cell := range c.hotSeen {
		tally(cell, int64(g.slots[hotOrder].high)-int64(i)*8)
	}
	return report
}
