package audit

import (
	"errors"
	"slices"
	"testing"
)

func TestCheckerCatchesPlantedFaults(t *testing.T) {
	events := Orders(3)
	at := func(order, number int) int { return slices.Index(events, Event{order, number}) }
	swap := func(i, j int) []Event {
		sink := slices.Clone(events)
		sink[i], sink[j] = sink[j], sink[i]
		return sink
	}
	for name, c := range map[string]struct {
		sink []Event
		want error
	}{
		"nothing":                {events, nil},
		"a swap between orders":  {swap(at(0, 4), at(1, 4)), nil},
		"a swap within an order": {swap(at(1, 4), at(1, 5)), ErrOutOfOrder},
		"a loss in the middle":   {slices.Delete(slices.Clone(events), 7, 8), ErrLost},
		"a loss at the end":      {events[:len(events)-1], ErrLost},
		"an empty sink":          {nil, ErrLost},
		"a duplicate at once":    {slices.Insert(slices.Clone(events), 7, events[7]), ErrDoubled},
		"a duplicate at the end": {append(slices.Clone(events), events[0]), ErrDoubled},
		"a stranger":             {append(slices.Clone(events), Event{9, 1}), ErrUnexpected},
	} {
		if got := check(Copies(events), c.sink); !errors.Is(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func check(c *Checker, sink []Event) error {
	for _, e := range sink {
		if err := c.See(e.Key(), e.Value()); err != nil {
			return err
		}
	}
	return c.Missing()
}

func TestCheckerComparesBytes(t *testing.T) {
	e := Event{0, 1}
	c := Copies([]Event{e})
	if err := c.See(e.Key(), append(e.Value(), ' ')); !errors.Is(err, ErrUnexpected) {
		t.Errorf("a changed value gave %v", err)
	}
	if err := c.See(nil, e.Value()); !errors.Is(err, ErrUnexpected) {
		t.Errorf("a changed key gave %v", err)
	}
}

func TestDisorderHasTheStatedShares(t *testing.T) {
	events := Orders(12_000)
	seen, latest := map[Event]bool{}, map[int]int{}
	var overtaken, doubled float64
	for _, e := range Disorder(events) {
		if seen[e] {
			doubled++
		} else if latest[e.Order] > e.Number {
			overtaken++
		}
		seen[e], latest[e.Order] = true, max(latest[e.Order], e.Number)
	}
	if len(seen) != len(events) {
		t.Errorf("%d of %d events arrived", len(seen), len(events))
	}
	if share := overtaken / float64(len(events)); share < 0.09 || share > 0.11 {
		t.Errorf("%.3f of the events were overtaken, want about 0.10", share)
	}
	if share := doubled / float64(len(events)); share < 0.018 || share > 0.022 {
		t.Errorf("%.3f of the events came twice, want about 0.02", share)
	}
}
