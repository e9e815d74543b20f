// Package orders generates the events of order life cycles, with chosen disorder, and checks that a
// topic holds each of them once and in order. It shares no code with the engine.
package orders

import (
	"cmp"
	"fmt"
	"strings"
)

// The defaults and limits of Options.
const (
	DefaultOpen   = 1000
	DefaultSize   = 240
	DefaultPrefix = "order-"

	MaxEvents = 4_000_000_000
	MaxOpen   = 10_000_000
	MaxSize   = 8 << 20
	// MaxDisorder bounds OutOfOrder + Duplicated: an order's last event cannot be late, and a
	// duplicate needs an original.
	MaxDisorder = 0.6
)

// Options describe a stream. Equal options give equal bytes, if Now gives equal times.
type Options struct {
	Events     int64   // records in the stream, duplicates included
	Open       int     // the most orders under way at once; zero for DefaultOpen
	OutOfOrder float64 // the share of records that arrive after a later event of their order
	Duplicated float64 // the share that repeat one of the last 64 events, byte for byte
	Skew       float64 // the share that belong to one endless order, whose key is Prefix + "0"
	Size       int     // bytes in a value, padded in data.note; zero for DefaultSize. About 180 is the least
	Seed       uint64
	Prefix     string // starts every key; empty for DefaultPrefix
	// OpenFirst opens all Open orders before it gives any of them a second turn.
	OpenFirst bool
	// Now gives a new event's createTime, in epoch milliseconds or any other unit. Nil counts
	// milliseconds from the start of 2026, one an event.
	Now func() int64
}

func (o Options) withDefaults() Options {
	o.Open = cmp.Or(o.Open, DefaultOpen)
	o.Size = cmp.Or(o.Size, DefaultSize)
	o.Prefix = cmp.Or(o.Prefix, DefaultPrefix)
	if o.Now == nil {
		clock := int64(1767225600000)
		o.Now = func() int64 { clock++; return clock }
	}
	return o
}

func (o Options) check() error {
	const keyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
	switch {
	case o.Events < 0 || o.Events > MaxEvents:
		return fmt.Errorf("the number of events must be from 0 to %d, not %d", int64(MaxEvents), o.Events)
	case o.Open < 1 || o.Open > MaxOpen:
		return fmt.Errorf("the number of open orders must be from 1 to %d, not %d", MaxOpen, o.Open)
	case o.Size < 1 || o.Size > MaxSize:
		return fmt.Errorf("the size of an event must be from 1 to %d bytes, not %d", MaxSize, o.Size)
	case !isShare(o.OutOfOrder) || !isShare(o.Duplicated) || !isShare(o.Skew):
		return fmt.Errorf("a share must be from 0 to 1, but out-of-order is %g, duplicates %g and skew %g: write 10%% as 0.1", o.OutOfOrder, o.Duplicated, o.Skew)
	case o.OutOfOrder+o.Duplicated > MaxDisorder+1e-9:
		return fmt.Errorf("the out-of-order and duplicated shares must add up to %g at most", MaxDisorder)
	case len(o.Prefix) > 100 || strings.Trim(o.Prefix, keyCharacters) != "":
		return fmt.Errorf("the key prefix %q must be at most 100 letters, digits and -_.: characters", o.Prefix)
	}
	return nil
}

func isShare(x float64) bool { return x >= 0 && x <= 1 }
