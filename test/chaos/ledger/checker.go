package ledger

import (
	"bytes"
	"fmt"
	"strconv"
)

// Verdict counts what is amiss in one sink.
type Verdict struct {
	Sink       string `json:"sink"`
	Records    int    `json:"records"`
	Lost       int    `json:"lost"`
	Duplicated int    `json:"duplicated"`
	OutOfOrder int    `json:"out_of_order"`
	Wrong      int    `json:"wrong"`             // not what any event should give, such as a false balance
	Example    string `json:"example,omitempty"` // the first fault; empty if there is none
}

// Checker compares a sink, byte for byte, with what the first so many events should give.
type Checker struct {
	sink    Sink
	events  int
	seen    []uint64 // a bit for each id
	latest  []int32  // by account, the highest number seen
	scratch []byte
	verdict Verdict
}

// NewChecker returns a checker that has seen nothing.
func NewChecker(sink Sink, events int) *Checker {
	return &Checker{
		sink: sink, events: events, verdict: Verdict{Sink: sink.Topic},
		seen: make([]uint64, events/64+1), latest: make([]int32, lastingAccounts+briefAccounts+events/briefLife),
	}
}

// See takes the next record of any of the sink's partitions.
func (c *Checker) See(key, value []byte) {
	v := &c.verdict
	v.Records++
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(value, []byte(idField)), []byte(","))
	id, err := strconv.Atoi(string(digits))
	if err != nil || id < 0 || id >= c.events || !c.sink.takes(At(id)) {
		c.blame(&v.Wrong, "unexpected", key, value)
		return
	}
	e := At(id)
	if !c.gives(c.sink.key, e, key) || !c.gives(c.sink.value, e, value) {
		c.blame(&v.Wrong, "wrong", key, value)
	}
	switch {
	case c.saw(id):
		c.blame(&v.Duplicated, "duplicated", key, value)
	case int(c.latest[e.Account]) > e.Number:
		c.blame(&v.OutOfOrder, "out of order", key, value)
	default:
		c.latest[e.Account] = int32(e.Number)
	}
	c.seen[id/64] |= 1 << (id % 64)
}

// Verdict ends the check.
func (c *Checker) Verdict() Verdict {
	for id := range c.events {
		if e := At(id); !c.saw(id) && c.sink.takes(e) {
			c.blame(&c.verdict.Lost, "lost", c.sink.key(e, nil), c.sink.value(e, nil))
		}
	}
	return c.verdict
}

func (c *Checker) saw(id int) bool { return c.seen[id/64]&(1<<(id%64)) != 0 }

func (c *Checker) gives(part func(Event, []byte) []byte, e Event, got []byte) bool {
	c.scratch = part(e, c.scratch[:0])
	return bytes.Equal(c.scratch, got)
}

func (c *Checker) blame(count *int, what string, key, value []byte) {
	if *count++; c.verdict.Example == "" {
		c.verdict.Example = fmt.Sprintf("%s: key %.40q, value %.200q", what, key, value)
	}
}
