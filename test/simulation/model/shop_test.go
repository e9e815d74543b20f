package model

import (
	"slices"
	"testing"
)

// soundShop has two orders of one key, each charged, shipped and booked once.
func soundShop() *Shop {
	s := &Shop{Provider: NewProvider(), Generations: []*Generation{{}}, KeepsBooks: true, Booked: []int{0, 1}}
	for id, name := range []string{"first", "second"} {
		charged, shipped := s.Ask(name+"-charge", Request{Service: Charge, Order: id}), s.Ask(name+"-ship", Request{Service: Ship, Order: id})
		s.Orders = append(s.Orders, Order{ID: id, Key: "a"})
		s.Present().Receipts = append(s.Present().Receipts, Receipt{id, int64(id + 1), charged.Effect, shipped.Effect})
	}
	return s
}

func TestAUsedKeyRepeatsItsAnswerOrIsRefused(t *testing.T) {
	s := soundShop()
	again, other := s.Ask("first-charge", Request{Service: Charge}), s.Ask("first-charge", Request{Service: Charge, Amount: 1})
	if again.Effect != s.Present().Receipts[0].Charged || other != (Answer{Status: KeyReused}) || len(s.Check(true)) > 0 {
		t.Errorf("the same request got %+v, and another %+v; findings: %v", again, other, s.Check(true))
	}
}

func TestEachKindOfDamageToAShopIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		breaks Promise
		damage func(*Shop)
	}{
		"a second charge":    {Once, func(s *Shop) { s.Ask("new", Request{Service: Charge}) }},
		"a key of two steps": {Once, func(s *Shop) { s.Ask("first-charge", Request{Service: Ship}) }},
		"a correction under a refused key": {Once, func(s *Shop) {
			s.Ask("third", Request{Service: Ship, Order: 2, Manner: Declines})
			s.Ask("third", Request{Service: Ship, Order: 2, Manner: Accepts})
		}},
		"another call's reply": {Once, func(s *Shop) { s.Present().Receipts[0].Charged++ }},
		"swapped receipts":     {InOrder, func(s *Shop) { slices.Reverse(s.Present().Receipts) }},
		"a lost order":         {Accounted, func(s *Shop) { s.Orders = append(s.Orders, Order{ID: 2, Key: "b"}) }},
		"booked twice":         {Once, func(s *Shop) { s.Booked = append(s.Booked, 0) }},
		"never booked":         {Accounted, func(s *Shop) { s.Booked, s.Copied = []int{0}, []int{1} }},
	} {
		s := soundShop()
		c.damage(s)
		if findings := s.Check(true); !slices.ContainsFunc(findings, func(f Finding) bool { return f.Promise == c.breaks }) {
			t.Errorf("%s: want a finding under %q, got %v", name, c.breaks, findings)
		}
	}
}
