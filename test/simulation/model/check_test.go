package model

import (
	"slices"
	"testing"
)

// sound has one task, whose key a got its numbers the wrong way round and whose key b is parked.
func sound() *History {
	h := &History{
		Rule: Sequence, Home: func(string) int32 { return 0 },
		All:       []Output{{Input: 1, Key: "a", Count: 1, Sum: 1}, {Input: 0, Key: "a", Count: 2, Sum: 2}},
		Letters:   []Letter{{Input: 2, ID: "0-1", Key: "b", Reason: "rejected"}},
		Positions: []Position{{Topic: Source, Checkpoint: 4, Group: 4, End: 4}},
	}
	for i, e := range []Event{{"a", 2, 1, Passes}, {"a", 1, 1, Passes}, {"b", 1, 1, Rejected}, {"b", 2, 1, Passes}} {
		h.Inputs = append(h.Inputs, Input{Event: e, ID: i, Offset: int64(i)})
	}
	c := Checkpoint{Inputs: map[string]struct{ Next int64 }{Source: {4}}}
	c.Totals.Read, c.Totals.Released, c.Totals.Held, c.Totals.OpenLetters = 4, 2, 1, 1
	c.Totals.Letters = map[string]int64{"rejected": 1}
	h.Checkpoints = map[int32]Checkpoint{0: c}
	return h
}

func TestEachKindOfDamageIsFound(t *testing.T) {
	if findings := sound().Check(); len(findings) > 0 {
		t.Fatalf("a sound history has %v", findings)
	}
	for name, c := range map[string]struct {
		breaks Promise
		damage func(*History)
	}{
		"an output twice":          {Once, func(h *History) { h.All = append(h.All, Output{Input: 0, Key: "a", Count: 3, Sum: 3}) }},
		"a state change twice":     {Once, func(h *History) { h.All[1].Count++ }},
		"one sink of two":          {Once, func(h *History) { h.Even = h.All[:1] }},
		"a group offset behind":    {Once, func(h *History) { h.Positions[0].Group-- }},
		"swapped outputs":          {InOrder, func(h *History) { h.All[0].Input, h.All[1].Input = 0, 1 }},
		"a gap passed over":        {InOrder, func(h *History) { h.All = []Output{{Input: 0, Key: "a", Count: 1, Sum: 1}} }},
		"a parked key goes on":     {InOrder, func(h *History) { h.All = append(h.All, Output{Input: 3, Key: "b", Count: 1, Sum: 1}) }},
		"a key waits for another":  {Alone, func(h *History) { h.All = h.All[:1] }},
		"a letter with no cause":   {Accounted, func(h *History) { h.Letters[0].Reason = "conflict" }},
		"a letter that is missing": {Accounted, func(h *History) { h.Letters = nil }},
		"input that is not read":   {Drains, func(h *History) { h.Positions[0].End++ }},
		"an open transaction":      {Drains, func(h *History) { h.Unstable = []string{"all/0"} }},
	} {
		h := sound()
		c.damage(h)
		if findings := h.Check(); !slices.ContainsFunc(findings, func(f Finding) bool { return f.Promise == c.breaks }) {
			t.Errorf("%s: want a finding under %q, got %v", name, c.breaks, findings)
		}
	}
}
