package audit

import (
	"errors"
	"fmt"
	"hash/maphash"
)

// The ways in which a sink can be wrong.
var (
	ErrLost       = errors.New("lost")
	ErrDoubled    = errors.New("doubled")
	ErrOutOfOrder = errors.New("out of order")
	ErrUnexpected = errors.New("unexpected")
)

// Checker compares one sink with the records that it should hold, byte for byte.
type Checker struct {
	seed     maphash.Seed
	index    map[uint64]int // into expected, by the hash of key and value
	expected []expectation
	latest   map[int]int // for each order, the highest number seen
	seen     int
}

type expectation struct {
	Event
	seen bool
}

// NewChecker returns a checker that expects nothing yet.
func NewChecker() *Checker {
	return &Checker{seed: maphash.MakeSeed(), index: map[uint64]int{}, latest: map[int]int{}}
}

// Copies returns a checker for a sink that should hold these events unchanged.
func Copies(events []Event) *Checker {
	c := NewChecker()
	for _, e := range events {
		c.Expect(e, e.Key(), e.Value())
	}
	return c
}

// Expect adds the record that an event should give. No two may be equal.
func (c *Checker) Expect(e Event, key, value []byte) {
	c.index[c.hash(key, value)] = len(c.expected)
	c.expected = append(c.expected, expectation{Event: e})
}

// See takes the sink's next record.
func (c *Checker) See(key, value []byte) error {
	i, ok := c.index[c.hash(key, value)]
	if !ok {
		return fmt.Errorf("%w: key %q, value %.200q", ErrUnexpected, key, value)
	}
	e := &c.expected[i]
	if e.seen {
		return fmt.Errorf("%w: number %d of %s", ErrDoubled, e.Number, e.Key())
	}
	if latest := c.latest[e.Order]; latest > e.Number {
		return fmt.Errorf("%w: number %d of %s came after %d", ErrOutOfOrder, e.Number, e.Key(), latest)
	}
	e.seen, c.latest[e.Order] = true, e.Number
	c.seen++
	return nil
}

// Len is the number of records expected.
func (c *Checker) Len() int { return len(c.expected) }

// Missing reports the expected records that were not seen.
func (c *Checker) Missing() error {
	for _, e := range c.expected {
		if !e.seen {
			return fmt.Errorf("%w: %d of %d records, such as number %d of %s",
				ErrLost, len(c.expected)-c.seen, len(c.expected), e.Number, e.Key())
		}
	}
	return nil
}

func (c *Checker) hash(key, value []byte) uint64 {
	return maphash.Comparable(c.seed, [2]uint64{maphash.Bytes(c.seed, key), maphash.Bytes(c.seed, value)})
}
