package model

import (
	"fmt"
	"slices"
)

// The services that every order needs.
const (
	Charge = "charge"
	Ship   = "ship"
)

// Order is the value of an input of a stage that calls services. Its key's orders have rising ids and numbers.
type Order struct {
	ID      int    `json:"id"`
	Key     string `json:"key"`
	Number  int64  `json:"number"`
	Amount  int64  `json:"amount"`
	Card    Manner `json:"card"`    // at Charge
	Address Manner `json:"address"` // at Ship
}

// Receipt is a committed output, with its key's count and the effects that the services' replies named.
type Receipt struct {
	Order            int
	Count            int64
	Charged, Shipped int
}

// Generation is what a stage has committed since its state was last cleared.
type Generation struct {
	Receipts []Receipt // each key's in their order
	Skipped  []int     // the orders that an operator gave up
}

// Shop is all that was ordered, done and committed, at one instant.
type Shop struct {
	*Provider
	Orders      []Order       // by id
	Generations []*Generation // the last is the present one
	// Booked lists the orders that came out of a later stage, if KeepsBooks.
	Booked     []int
	KeepsBooks bool
	// Copied lists the orders that were sent to more than one partition. A reset withholds outputs by offset,
	// and a replay may give the turn to a copy that was read but not finished. So, only if the reset
	// WarnedOfCopies, the later stage may get such an order again, or not at all.
	Copied         []int
	WarnedOfCopies bool
}

// Present returns the last generation.
func (s *Shop) Present() *Generation { return s.Generations[len(s.Generations)-1] }

// Check returns every way in which s falls short. atRest says that no more is to come.
func (s *Shop) Check(atRest bool) []Finding {
	findings := slices.Clone(s.findings)
	broken := func(p Promise, format string, args ...any) {
		findings = append(findings, Finding{Promise: p, Detail: fmt.Sprintf(format, args...)})
	}
	done := s.checkReceipts(broken)
	for _, o := range s.Orders {
		if atRest && !done[o.ID] && !slices.Contains(s.Present().Skipped, o.ID) {
			broken(Accounted, "%+v has no receipt, and was not skipped", o)
		}
		if s.KeepsBooks {
			s.checkBooked(o, atRest, broken)
		}
	}
	return findings
}

type reporter func(p Promise, format string, args ...any)

// checkReceipts returns the orders that have one in the present generation.
func (s *Shop) checkReceipts(broken reporter) (done map[int]bool) {
	done, counts := map[int]bool{}, map[string]int64{}
	for _, r := range s.Present().Receipts {
		o := s.Orders[r.Order]
		if counts[o.Key]++; done[o.ID] || r.Count != counts[o.Key] {
			broken(Once, "%+v has a second receipt, or the wrong count: %+v", o, r)
		}
		if r.Charged == 0 || r.Shipped == 0 || r.Charged != s.effects[task{Charge, o.ID}].Effect || r.Shipped != s.effects[task{Ship, o.ID}].Effect {
			broken(Once, "the receipt %+v does not name the effects of %+v", r, o)
		}
		for _, earlier := range s.Orders[:o.ID] {
			if earlier.Key == o.Key && !done[earlier.ID] && !slices.Contains(s.Present().Skipped, earlier.ID) {
				broken(InOrder, "%+v was released ahead of %+v", o, earlier)
			}
		}
		done[o.ID] = true
	}
	return done
}

// checkBooked holds a later stage to one entry for an order, however many generations gave it a receipt.
func (s *Shop) checkBooked(o Order, atRest bool, broken reporter) {
	entries, due := 0, 0
	for _, booked := range s.Booked {
		if booked == o.ID {
			entries++
		}
	}
	for _, g := range s.Generations {
		if slices.ContainsFunc(g.Receipts, func(r Receipt) bool { return r.Order == o.ID }) {
			due = 1
		}
	}
	least, most := due, due
	if s.WarnedOfCopies && slices.Contains(s.Copied, o.ID) {
		least, most = 0, due*len(s.Generations)
	}
	if entries > most {
		broken(Once, "a later stage booked %+v %d times, not %d", o, entries, due)
	} else if atRest && entries < least {
		broken(Accounted, "%+v has a receipt, but never reached the later stage", o)
	}
}
