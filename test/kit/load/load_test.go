package load

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// tickets is a payload with so many endless keys, and ten events for each of the others.
type tickets struct{ endless int }

func (p tickets) Length(keyID int) int {
	if keyID < p.endless {
		return Endless
	}
	return 10
}

func (tickets) Render(b []byte, e Event) (key, value []byte) {
	return fmt.Appendf(nil, "key-%d", e.KeyID), fmt.Appendf(b, "id=%d number=%d price=5", e.KeyID, e.Number)
}

func (tickets) Identify(value []byte) (Event, bool) {
	e := Event{KeyID: int(NumberAfter(value, "id=")), Number: int(NumberAfter(value, "number="))}
	return e, e.KeyID >= 0
}

func ticket(keyID, number int) Record {
	r := Record{Event: Event{KeyID: keyID, Number: number}}
	r.Key, r.Value = tickets{}.Render(nil, r.Event)
	return r
}

// sequenced is what a correct engine would commit.
func sequenced(records []Record) []Record {
	out := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.Duplicate })
	slices.SortStableFunc(out, func(a, b Record) int { return a.Number - b.Number })
	return out
}

func check(sink Sink, sent Sent, records []Record) (report Report, errors int64) {
	c := NewChecker(sink)
	for _, r := range records {
		if c.Add(r.Key, r.Value) != nil {
			errors++
		}
	}
	return c.Report(sent), errors
}

func TestCheckerCatchesEachKindOfDamage(t *testing.T) {
	g := New(tickets{endless: 2}, Options{Events: 2000, Open: 20, OutOfOrder: 0.1, Duplicated: 0.05, Skew: 0.1})
	good := sequenced(g.Rest())
	at := func(keyID, number int) int {
		return slices.IndexFunc(good, func(r Record) bool { return r.KeyID == keyID && r.Number == number })
	}
	type spoil = func([]Record) []Record
	without := func(i int) spoil { return func(out []Record) []Record { return slices.Delete(out, i, i+1) } }
	with := func(r Record) spoil { return func(out []Record) []Record { return append(out, r) } }
	swap := func(i, j int) spoil {
		return func(out []Record) []Record { out[i], out[j] = out[j], out[i]; return out }
	}
	// The pairs lie in a key's first block of the event set, across two blocks, and in a later one.
	for _, e := range []Event{{KeyID: 2, Number: 4}, {KeyID: 0, Number: 1}, {KeyID: 1, Number: 16}, {KeyID: 1, Number: 40}} {
		this, next := at(e.KeyID, e.Number), at(e.KeyID, e.Number+1)
		edit := func(key, value []byte) spoil {
			return func(out []Record) []Record { out[this].Key, out[this].Value = key, value; return out }
		}
		key, value := good[this].Key, good[this].Value
		changed := Report{Lost: 1, Gaps: 1, Altered: 1}
		for name, c := range map[string]struct {
			spoil spoil
			want  Report
		}{
			"nothing":                {func(out []Record) []Record { return out }, Report{}},
			"a swap between keys":    {swap(at(2, 4), at(3, 4)), Report{}},
			"a swap within a key":    {swap(this, next), Report{OutOfOrder: 1}},
			"a loss in the middle":   {without(this), Report{Lost: 1, Gaps: 1}},
			"a loss at the end":      {without(at(2, 10)), Report{Lost: 1}},
			"an empty sink":          {func([]Record) []Record { return nil }, Report{Lost: g.Counts().Unique}},
			"a duplicate at once":    {func(out []Record) []Record { return slices.Insert(out, this, out[this]) }, Report{Doubled: 1}},
			"a duplicate at the end": {with(good[this]), Report{Doubled: 1}},
			"another key":            {edit([]byte("key-7"), value), changed},
			"no key":                 {edit(nil, value), changed},
			"another field":          {edit(key, bytes.Replace(value, []byte("price=5"), []byte("price=6"), 1)), changed},
			"a trailing space":       {edit(key, slices.Concat(value, []byte(" "))), changed},
			"an empty record":        {with(Record{}), Report{Altered: 1}},
			"number zero":            {with(ticket(e.KeyID, 0)), Report{Altered: 1}},
			"an unsent number":       {with(ticket(e.KeyID, 5000)), Report{Altered: 1}},
			"an unsent key":          {with(ticket(math.MaxInt32, 1)), Report{Altered: 1}},
		} {
			for _, sent := range []Sent{g.Sent(), SentIn(good)} {
				output := c.spoil(slices.Clone(good))
				got, errors := check(Copy(tickets{}), sent, output)
				right := c.want == Report{}
				want := c.want
				want.Expected, want.Seen, want.Example = g.Counts().Unique, int64(len(output)), got.Example
				if got != want || got.OK() != right || (got.Example == "") != right {
					t.Errorf("%s, at %+v: got %#v, want %#v", name, e, got, want)
				}
				if errors != want.Doubled+want.OutOfOrder+want.Altered && !strings.Contains(name, "unsent") {
					t.Errorf("%s, at %+v: Add returned %d errors", name, e, errors)
				}
			}
		}
	}
}

func TestASinkMayFilterAndReshape(t *testing.T) {
	sent := SentIn([]Record{ticket(0, 4)})
	even := Sink{Identify: tickets{}.Identify, Takes: func(e Event) bool { return e.Number%2 == 0 }}
	reshaped := Record{Value: []byte("added=1 id=0 number=4")}
	if got, _ := check(even, sent, []Record{ticket(0, 2), reshaped}); !got.OK() || got.Expected != 2 {
		t.Errorf("the right output gave %v", got)
	}
	if got, errors := check(even, sent, []Record{ticket(0, 2), ticket(0, 3)}); errors != 1 || got.Altered != 1 || got.Lost != 1 {
		t.Errorf("an event that the sink does not take, in place of one that it does, gave %v", got)
	}
}

func TestAStreamOfWholeKeysHasTheStatedShares(t *testing.T) {
	const keys = 12_000
	g := New(tickets{}, Options{Events: MaxEvents, Keys: keys, Open: 5000, OutOfOrder: 0.1, Duplicated: 0.02, RepeatWindow: 10 * keys})
	records := g.Rest()
	var whole Sent = func(yield func(int, int) bool) {
		for keyID := 0; keyID < keys && yield(keyID, 10); keyID++ {
		}
	}
	got, _ := check(Copy(tickets{}), whole, records)
	near := func(n int64, share float64) bool { return math.Abs(float64(n)/float64(got.Seen)/share-1) < 0.1 }
	if got.Lost+got.Altered > 0 || !near(got.OutOfOrder, 0.1) || !near(got.Doubled, 0.02) {
		t.Errorf("the stream has %v", got)
	}
	firstAt, furthest := map[Event]int{}, 0
	for i, r := range records {
		if !r.Duplicate {
			firstAt[r.Event] = i
		}
		furthest = max(furthest, i-firstAt[r.Event])
	}
	if furthest < len(records)/2 {
		t.Errorf("no duplicate comes more than %d records after its original", furthest)
	}
}

// A checker that is fed a stream as it arrives has a gap for each event that is withheld, and the
// generator knows how many events wait behind those.
func TestOpenFirstHeldAndGapsAgreeWithTheStream(t *testing.T) {
	g := New(tickets{endless: 1}, Options{Events: 5000, Open: 100, OpenFirst: true, OutOfOrder: 0.3, Skew: 0.1})
	var records []Record
	arrived := map[int]map[int]bool{}
	for range 2000 {
		r, _ := g.Next()
		if arrived[r.KeyID] == nil {
			arrived[r.KeyID] = map[int]bool{}
		} else if r.KeyID != 0 && len(arrived) <= 100 {
			t.Fatalf("%s has a second event with only %d keys open", r.Key, len(arrived))
		}
		arrived[r.KeyID][r.Number] = true
		records = append(records, r)
	}
	var held, gaps int64
	for keyID, highest := range SentIn(records) {
		unbroken := 0
		for arrived[keyID][unbroken+1] {
			unbroken++
		}
		held += int64(len(arrived[keyID]) - unbroken)
		gaps += int64(highest - len(arrived[keyID]))
	}
	if got, _ := check(Copy(tickets{}), g.Sent(), records); held == 0 || g.Held() != held || got.Gaps != gaps {
		t.Errorf("got %d held and %d gaps, want %d and %d", g.Held(), got.Gaps, held, gaps)
	}
}
