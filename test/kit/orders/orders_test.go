package orders

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"
)

var transitions = map[string]map[string]string{
	"":        {"ORDER_CREATED": "CREATED"},
	"CREATED": {"PAYMENT_SUCCESS": "PAID", "PAYMENT_FAILED": "CREATED", "ORDER_CANCELLED": "CANCELLED"},
	"PAID":    {"ORDER_SHIPPED": "SHIPPED", "ORDER_CANCELLED": "CANCELLED"},
	"SHIPPED": {"ORDER_DELIVERED": "DELIVERED"},
}

func generate(t rapid.TB, o Options) (*Generator, []Event) {
	t.Helper()
	g, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	var events []Event
	for e, ok := g.Next(); ok; e, ok = g.Next() {
		events = append(events, e)
	}
	return g, events
}

// sequenced is what a correct engine would commit.
func sequenced(events []Event) []Event {
	out := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Duplicate })
	slices.SortStableFunc(out, func(a, b Event) int { return int(a.Sequence - b.Sequence) })
	return out
}

func check(g *Generator, events []Event) Report {
	c := NewChecker(g)
	for _, e := range events {
		c.Add(e.Key, e.Value)
	}
	return c.Report()
}

// recount derives the counts from the bytes alone, and fails on a gap or an invalid life cycle.
func recount(t rapid.TB, events []Event) Counts {
	counts := Counts{Events: int64(len(events))}
	type sent struct {
		kind  string
		value []byte
	}
	byOrder, high := map[string]map[int]sent{}, map[string]int{}
	for _, e := range events {
		var v struct {
			OrderNo, EventType string
			SequenceNo         int
		}
		if err := json.Unmarshal(e.Value, &v); err != nil || v.OrderNo != string(e.Key) {
			t.Fatalf("key %s, value %s: %v", e.Key, e.Value, err)
		}
		if byOrder[v.OrderNo] == nil {
			byOrder[v.OrderNo] = map[int]sent{}
		}
		if high[v.OrderNo]-v.SequenceNo > 1000 {
			t.Fatalf("%s is more than 1,000 behind", e.Value)
		}
		if first, repeat := byOrder[v.OrderNo][v.SequenceNo]; repeat {
			counts.Duplicated++
			if !bytes.Equal(first.value, e.Value) {
				t.Fatalf("duplicate %s differs from %s", e.Value, first.value)
			}
			continue
		}
		counts.Unique++
		if v.SequenceNo < high[v.OrderNo] {
			counts.OutOfOrder++
		}
		high[v.OrderNo] = max(high[v.OrderNo], v.SequenceNo)
		byOrder[v.OrderNo][v.SequenceNo] = sent{v.EventType, e.Value}
	}
	for order, life := range byOrder {
		for n, status := 1, ""; n <= high[order]; n++ {
			if status = transitions[status][life[n].kind]; status == "" {
				t.Fatalf("%s: event %d (%q) is missing or not allowed", order, n, life[n].kind)
			}
		}
	}
	counts.Orders = int64(len(byOrder))
	return counts
}

func TestEveryStreamIsValidWholeAndTrulyCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Options{
			Events:     rapid.Int64Range(0, 600).Draw(t, "events"),
			Open:       rapid.IntRange(1, 500).Draw(t, "open"),
			OutOfOrder: float64(rapid.IntRange(0, 4).Draw(t, "late")) / 10,
			Duplicated: float64(rapid.IntRange(0, 2).Draw(t, "duplicated")) / 10,
			Skew:       float64(rapid.IntRange(0, 4).Draw(t, "skew")) / 4,
			Size:       rapid.IntRange(1, 400).Draw(t, "size"),
			Seed:       rapid.Uint64().Draw(t, "seed"),
		}
		g, events := generate(t, o)
		if got := recount(t, events); got != g.Counts() || got.Events != o.Events {
			t.Fatalf("the stream holds %+v, the generator says %+v", got, g.Counts())
		}
		if report := check(g, sequenced(events)); !report.OK() {
			t.Fatalf("correct output: %v", report)
		}
		want := Report{Expected: g.counts.Unique, Seen: o.Events, Doubled: g.counts.Duplicated, OutOfOrder: g.counts.OutOfOrder}
		if got := check(g, events); got != want {
			t.Fatalf("raw input: %v, want %v", got, want)
		}
	})
}

func TestStreamHasTheShapeAskedFor(t *testing.T) {
	o := Options{Events: 100_000, Open: 200, OutOfOrder: 0.1, Duplicated: 0.02, Skew: 0.2}
	g, events := generate(t, o)
	var hot int64
	var all []byte
	for _, e := range events {
		if len(e.Value) != DefaultSize {
			t.Fatalf("%d bytes: %s", len(e.Value), e.Value)
		}
		if string(e.Key) == "order-0" {
			hot++
		}
		all = append(all, e.Value...)
	}
	counts := g.Counts()
	for want, n := range map[float64]int64{o.OutOfOrder: counts.OutOfOrder, o.Duplicated: counts.Duplicated, o.Skew: hot} {
		if got := float64(n) / float64(o.Events); math.Abs(got-want) > want/10 {
			t.Errorf("share %g, want %g", got, want)
		}
	}
	if mean := float64(counts.Unique-hot) / float64(counts.Orders); mean < 4 || mean > 5 {
		t.Errorf("%g events an order", mean)
	}
	if ratio := float64(len(all)) / float64(len(s2.EncodeSnappy(nil, all))); ratio > 4 {
		t.Errorf("values compress %.1f times", ratio)
	}
}

func TestSeedDecidesTheStream(t *testing.T) {
	stream := func(seed uint64) []Event {
		_, events := generate(t, Options{Events: 200, Open: 10, OutOfOrder: 0.2, Seed: seed})
		return events
	}
	same := func(a, b Event) bool { return bytes.Equal(a.Value, b.Value) }
	if !slices.EqualFunc(stream(1), stream(1), same) || slices.EqualFunc(stream(1), stream(2), same) {
		t.Error("equal seeds must give equal streams, and others not")
	}
}

func TestInterruptedStreamHasNoGaps(t *testing.T) {
	g, _ := New(Options{Events: MaxEvents, OutOfOrder: 0.3, Now: func() int64 { return 42 }})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var events []Event
	err := g.Send(ctx, 0, func(e Event) error {
		if events = append(events, e); len(events) == 2000 {
			cancel()
		}
		return nil
	})
	if got := recount(t, events); err != nil || got != g.Counts() || got.Events == 2000 {
		t.Errorf("%+v, %v", got, err)
	}
	if got := CreateTime(events[0].Value); got != 42 {
		t.Errorf("createTime %d", got)
	}
}

func TestCheckerCatchesEachFault(t *testing.T) {
	o := Options{Events: 2000, Open: 20, OutOfOrder: 0.1, Duplicated: 0.05, Skew: 0.1}
	g, events := generate(t, o)
	for _, key := range []string{"order-0", "order-1"} {
		good := sequenced(events)
		at := func(n int64) int {
			return slices.IndexFunc(good, func(e Event) bool { return string(e.Key) == key && e.Sequence == n })
		}
		one, two := at(1), at(2)
		replace := func(old, with string) func([]Event) []Event {
			return func(out []Event) []Event {
				out[two].Value = bytes.Replace(out[two].Value, []byte(old), []byte(with), 1)
				return out
			}
		}
		invented := func(id eventID) func([]Event) []Event {
			value, key := g.script.appendValue(nil, id)
			return func(out []Event) []Event { return append(out, Event{Key: key, Value: value}) }
		}
		for name, c := range map[string]struct {
			spoil func([]Event) []Event
			want  Report
		}{
			"lost":           {func(out []Event) []Event { return slices.Delete(out, two, two+1) }, Report{Lost: 1}},
			"all lost":       {func([]Event) []Event { return nil }, Report{Lost: g.counts.Unique}},
			"doubled":        {func(out []Event) []Event { return append(out, out[one]) }, Report{Doubled: 1}},
			"swapped":        {func(out []Event) []Event { out[one], out[two] = out[two], out[one]; return out }, Report{OutOfOrder: 1}},
			"other key":      {func(out []Event) []Event { out[two].Key = []byte("order-7"); return out }, Report{Lost: 1, Altered: 1}},
			"other amount":   {replace(`"amount":`, `"amount":1`), Report{Lost: 1, Altered: 1}},
			"other time":     {replace(`"createTime":1`, `"createTime":2`), Report{Lost: 1, Altered: 1}},
			"other number":   {replace(`"sequenceNo":2`, `"sequenceNo":99`), Report{Lost: 1, Altered: 1}},
			"foreign":        {func(out []Event) []Event { return append(out, Event{}) }, Report{Altered: 1}},
			"unsent order":   {invented(eventID{order: g.lastID + 5, sequence: 1}), Report{Altered: 1}},
			"unsent hot one": {invented(eventID{sequence: g.slots[hotOrder].high + 1}), Report{Altered: 1}},
		} {
			got := check(g, c.spoil(slices.Clone(good)))
			c.want.Expected, c.want.Seen = g.counts.Unique, got.Seen
			if got != c.want || got.OK() {
				t.Errorf("%s, %s: %v, want %v", key, name, got, c.want)
			}
		}
	}
}

func TestOptionsOutOfRangeAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"number of events": {Events: -1},
		"open orders":      {Open: MaxOpen + 1},
		"size":             {Size: MaxSize + 1},
		"write 10% as 0.1": {OutOfOrder: 10},
		"a share":          {Skew: math.NaN()},
		"add up":           {OutOfOrder: 0.5, Duplicated: 0.5},
		"prefix":           {Prefix: `a"b`},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", o, err, want)
		}
	}
}

func BenchmarkGenerate(b *testing.B) {
	g, _ := New(Options{Events: MaxEvents, Open: 100_000, OutOfOrder: 0.1, Duplicated: 0.02})
	b.ReportAllocs()
	for b.Loop() {
		g.Next()
	}
}

func BenchmarkCheck(b *testing.B) {
	g, events := generate(b, Options{Events: 100_000})
	c := NewChecker(g)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		e := &events[i%len(events)]
		c.Add(e.Key, e.Value)
	}
}
