// Package orders is the load of `eosproc simulate`, `demo` and `bench`: the life cycles of made-up
// orders, as JSON. This file checks a user's options, and payload.go makes the bytes.
package orders

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/eosproc/eosproc/test/kit/load"
)

// DefaultSize is the length of a value if Options.Size is zero.
const DefaultSize = 240

const (
	defaultPrefix = "order-"
	maxOpen       = 10_000_000
	maxSize       = 8 << 20
	// maxDisorder bounds OutOfOrder + Duplicated, because an order's last event cannot be late, and a
	// duplicate needs an original.
	maxDisorder = 0.6
)

// Options describe a stream of orders. Skew goes to one endless order, whose key is Prefix + "0", and
// Now gives each event's createTime.
type Options struct {
	load.Options
	// Size is the length of a value, which is padded in data.note. About 180 bytes is the least.
	Size int
	// Repetitive pads with one word over and over, so that values compress to almost nothing.
	Repetitive bool
	// Prefix starts every key. The default is "order-".
	Prefix string
}

// New returns a generator of orders, or says which option is out of range.
func New(o Options) (*load.Generator, error) {
	o.Size, o.Prefix = cmp.Or(o.Size, DefaultSize), cmp.Or(o.Prefix, defaultPrefix)
	if err := o.check(); err != nil {
		return nil, err
	}
	return load.New(newPayload(o), o.Options), nil
}

func (o Options) check() error {
	const keyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
	switch {
	case o.Events < 0 || o.Events > load.MaxEvents:
		return fmt.Errorf("the number of events must be from 0 to %d, not %d", int64(load.MaxEvents), o.Events)
	case o.Open < 0 || o.Open > maxOpen:
		return fmt.Errorf("the number of open orders must be from 1 to %d, not %d", maxOpen, o.Open)
	case o.Size < 1 || o.Size > maxSize:
		return fmt.Errorf("the size of an event must be from 1 to %d bytes, not %d", maxSize, o.Size)
	case !isShare(o.OutOfOrder) || !isShare(o.Duplicated) || !isShare(o.Skew):
		return fmt.Errorf("a share must be from 0 to 1, but out-of-order is %g, duplicates %g and skew %g: write 10%% as 0.1", o.OutOfOrder, o.Duplicated, o.Skew)
	case o.OutOfOrder+o.Duplicated > maxDisorder+1e-9:
		return fmt.Errorf("the out-of-order and duplicated shares must add up to %g at most", maxDisorder)
	case len(o.Prefix) > 100 || strings.Trim(o.Prefix, keyCharacters) != "":
		return fmt.Errorf("the key prefix %q must be at most 100 letters, digits and -_.: characters", o.Prefix)
	}
	return nil
}

func isShare(x float64) bool { return x >= 0 && x <= 1 }
