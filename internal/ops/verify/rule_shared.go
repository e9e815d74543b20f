package verify

import (
	"bytes"
	"slices"
)

// This file holds what more than one order rule needs.

const causeRevived = "it came again after a tombstone, so its key must end as it does in the source"

func (k *keyReplay) hasBareTombstone() bool {
	isBare := func(in *input) bool { return in.bare }
	return slices.ContainsFunc(k.records, isBare) || slices.ContainsFunc(k.late, isBare)
}

// census sums up some of a key's records.
type census struct {
	tombstones int
	// repeats is set if two records have the same number or position.
	repeats bool
}

func takeCensus(lists ...[]*input) (c census) {
	type place struct {
		number   int64
		position string
	}
	seen := map[place]bool{}
	for _, in := range slices.Concat(lists...) {
		if at := (place{in.number, string(in.position.Order)}); in.bare {
			c.tombstones++
		} else {
			c.repeats, seen[at] = c.repeats || seen[at], true
		}
	}
	return c
}

// allowForTwin weakens a turn that a repeat from another lane may have had instead, if the outputs would show that.
func (k *keyReplay) allowForTwin(t *turn, twin *input) {
	if !twin.sameLane(t.input) && !t.leftTrace() && (!bytes.Equal(twin.Value, t.Value) || k.steps.readsMetadata) {
		t.weaken(unknowable, whyInterleaved)
	}
}
