package load

import "cmp"

// MaxEvents keeps every key's id and every number within 32 bits.
const MaxEvents = 4_000_000_000

// Options describe a stream. Equal options give equal streams, if Now gives equal times.
type Options struct {
	// Events is the number of records in the stream, duplicates included.
	Events int64
	// Keys, if set, ends the stream sooner: when so many keys, and no others, have lived their whole lives.
	Keys int
	// Open is the most keys that are under way at once, apart from the endless ones. The default is 1,000.
	Open int
	// OpenFirst sends the first event of Open keys before the second event of any of them.
	OpenFirst bool
	// OutOfOrder is the share of records that come after a later event of their key.
	OutOfOrder float64
	// Duplicated is the share of records that repeat an earlier one, byte for byte.
	Duplicated float64
	// RepeatWindow is how many of the latest events a duplicate is drawn from. The default is 64.
	RepeatWindow int
	// Skew is the share of records that belong to the payload's endless keys.
	Skew float64
	Seed uint64
	// Now gives a new event's Time. The default counts one millisecond an event from the start of 2026.
	Now func() int64
}

func (o Options) withDefaults() Options {
	o.Open = cmp.Or(o.Open, 1000)
	if o.Keys > 0 {
		o.Open = min(o.Open, o.Keys)
	}
	o.RepeatWindow = cmp.Or(o.RepeatWindow, 64)
	if o.Now == nil {
		clock := int64(1767225600000)
		o.Now = func() int64 { clock++; return clock }
	}
	return o
}

// Counts says what a generator has sent so far. Events is Unique + Duplicated. The JSON names are those
// of `eosproc simulate`.
type Counts struct {
	Events     int64 `json:"events"`
	Unique     int64 `json:"unique"`
	Duplicated int64 `json:"duplicated"`
	OutOfOrder int64 `json:"out_of_order"`
	Keys       int64 `json:"orders"`
}
