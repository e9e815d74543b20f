package orders

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"

	"github.com/eosproc/eosproc/test/kit/load"
)

var transitions = map[string]map[string]string{
	"":        {"ORDER_CREATED": "CREATED"},
	"CREATED": {"PAYMENT_SUCCESS": "PAID", "PAYMENT_FAILED": "CREATED", "ORDER_CANCELLED": "CANCELLED"},
	"PAID":    {"ORDER_SHIPPED": "SHIPPED", "ORDER_CANCELLED": "CANCELLED"},
	"SHIPPED": {"ORDER_DELIVERED": "DELIVERED"},
}

func generate(t rapid.TB, o Options) (*load.Generator, []load.Record) {
	t.Helper()
	g, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return g, g.Rest()
}

// sequenced is what a correct engine would commit.
func sequenced(events []load.Record) []load.Record {
	out := slices.DeleteFunc(slices.Clone(events), func(e load.Record) bool { return e.Duplicate })
	slices.SortStableFunc(out, func(a, b load.Record) int { return a.Number - b.Number })
	return out
}

func check(g *load.Generator, events []load.Record) load.Report {
	c := load.NewChecker(load.Copy(g.Payload()))
	for _, e := range events {
		_ = c.Add(e.Key, e.Value)
	}
	report := c.Report(g.Sent())
	report.Example, report.Gaps = "", 0
	return report
}

// recount derives the counts from the bytes alone, and fails on a gap or an invalid life cycle.
func recount(t rapid.TB, events []load.Record) load.Counts {
	counts := load.Counts{Events: int64(len(events))}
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
	counts.Keys = int64(len(byOrder))
	return counts
}

func TestEveryStreamIsValidWholeAndTrulyCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Options{Size: rapid.IntRange(1, 400).Draw(t, "size"), Options: load.Options{
			Events:     rapid.Int64Range(0, 600).Draw(t, "events"),
			Open:       rapid.IntRange(1, 500).Draw(t, "open"),
			OutOfOrder: float64(rapid.IntRange(0, 4).Draw(t, "late")) / 10,
			Duplicated: float64(rapid.IntRange(0, 2).Draw(t, "duplicated")) / 10,
			Skew:       float64(rapid.IntRange(0, 4).Draw(t, "skew")) / 4,
			Seed:       rapid.Uint64().Draw(t, "seed"),
		}}
		g, events := generate(t, o)
		if got := recount(t, events); got != g.Counts() || got.Events != o.Events {
			t.Fatalf("the stream holds %+v, the generator says %+v", got, g.Counts())
		}
		if report := check(g, sequenced(events)); !report.OK() {
			t.Fatalf("correct output: %v", report)
		}
		want := load.Report{Expected: g.Counts().Unique, Seen: o.Events, Doubled: g.Counts().Duplicated, OutOfOrder: g.Counts().OutOfOrder}
		if got := check(g, events); got != want {
			t.Fatalf("raw input: %v, want %v", got, want)
		}
	})
}

func TestStreamHasTheShapeAskedFor(t *testing.T) {
	o := Options{Options: load.Options{Events: 100_000, Open: 200, OutOfOrder: 0.1, Duplicated: 0.02, Skew: 0.2}}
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
	if mean := float64(counts.Unique-hot) / float64(counts.Keys); mean < 4 || mean > 5 {
		t.Errorf("%g events an order", mean)
	}
	if ratio := float64(len(all)) / float64(len(s2.EncodeSnappy(nil, all))); ratio > 4 {
		t.Errorf("values compress %.1f times", ratio)
	}
}

// The published benchmark figures, and `eosproc simulate --seed`, rest on these exact bytes.
func TestStreamsNeverChange(t *testing.T) {
	for want, o := range map[string]Options{
		"f996b617a75e3513": {Options: load.Options{Events: 300_000, Open: 100_000, OpenFirst: true, OutOfOrder: 0.1, Duplicated: 0.02}},
		"acaa60aa65335c54": {Options: load.Options{Events: 50_000, OpenFirst: true, OutOfOrder: 0.5, Duplicated: 0.02, Skew: 0.5}, Size: 4096},
		"7c6cafbebc1bc260": {Options: load.Options{Events: 10_000, Open: 100, OutOfOrder: 0.1, Duplicated: 0.02, Seed: 7}, Size: 1, Prefix: "x-"},
	} {
		g, _ := New(o)
		digest := sha256.New()
		for r, ok := g.Next(); ok; r, ok = g.Next() {
			fmt.Fprintf(digest, "%s %s %v %v\n", r.Key, r.Value, r.Duplicate, r.OutOfOrder)
		}
		fmt.Fprint(digest, g.Counts())
		if got := fmt.Sprintf("%x", digest.Sum(nil)[:8]); got != want {
			t.Errorf("%+v gives the digest %s, want %s", o, got, want)
		}
	}
}

func TestInterruptedStreamHasNoGaps(t *testing.T) {
	g, _ := New(Options{Options: load.Options{Events: load.MaxEvents, OutOfOrder: 0.3, Now: func() int64 { return 42 }}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var events []load.Record
	err := g.Send(ctx, 0, func(e load.Record) error {
		if events = append(events, e); len(events) == 2000 {
			cancel()
		}
		return nil
	})
	if got := recount(t, events); err != nil || got != g.Counts() || got.Events == 2000 {
		t.Errorf("%+v, %v", got, err)
	}
	if !bytes.Contains(events[0].Value, []byte(`"createTime":42,`)) {
		t.Errorf("%s does not have the time that Now gave", events[0].Value)
	}
}

func TestCheckerCatchesEachFault(t *testing.T) {
	o := Options{Options: load.Options{Events: 2000, Open: 20, OutOfOrder: 0.1, Duplicated: 0.05, Skew: 0.1}}
	g, events := generate(t, o)
	for _, key := range []string{"order-0", "order-1"} {
		good := sequenced(events)
		at := func(n int) int {
			return slices.IndexFunc(good, func(e load.Record) bool { return string(e.Key) == key && e.Number == n })
		}
		one, two := at(1), at(2)
		replace := func(old, with string) func([]load.Record) []load.Record {
			return func(out []load.Record) []load.Record {
				out[two].Value = bytes.Replace(out[two].Value, []byte(old), []byte(with), 1)
				return out
			}
		}
		invented := func(e load.Event) func([]load.Record) []load.Record {
			key, value := g.Payload().Render(nil, e)
			return func(out []load.Record) []load.Record { return append(out, load.Record{Key: key, Value: value}) }
		}
		for name, c := range map[string]struct {
			spoil func([]load.Record) []load.Record
			want  load.Report
		}{
			"lost":           {func(out []load.Record) []load.Record { return slices.Delete(out, two, two+1) }, load.Report{Lost: 1}},
			"all lost":       {func([]load.Record) []load.Record { return nil }, load.Report{Lost: g.Counts().Unique}},
			"doubled":        {func(out []load.Record) []load.Record { return append(out, out[one]) }, load.Report{Doubled: 1}},
			"swapped":        {func(out []load.Record) []load.Record { out[one], out[two] = out[two], out[one]; return out }, load.Report{OutOfOrder: 1}},
			"other key":      {func(out []load.Record) []load.Record { out[two].Key = []byte("order-7"); return out }, load.Report{Lost: 1, Altered: 1}},
			"other amount":   {replace(`"amount":`, `"amount":1`), load.Report{Lost: 1, Altered: 1}},
			"other time":     {replace(`"createTime":1`, `"createTime":2`), load.Report{Lost: 1, Altered: 1}},
			"other number":   {replace(`"sequenceNo":2`, `"sequenceNo":99`), load.Report{Lost: 1, Altered: 1}},
			"foreign":        {func(out []load.Record) []load.Record { return append(out, load.Record{}) }, load.Report{Altered: 1}},
			"unsent order":   {invented(load.Event{KeyID: int(g.Counts().Keys) + 5, Number: 1}), load.Report{Altered: 1}},
			"unsent hot one": {invented(load.Event{Number: good[len(good)-1].Number + 1}), load.Report{Altered: 1}},
		} {
			got := check(g, c.spoil(slices.Clone(good)))
			c.want.Expected, c.want.Seen = g.Counts().Unique, got.Seen
			if got != c.want || got.OK() {
				t.Errorf("%s, %s: %v, want %v", key, name, got, c.want)
			}
		}
	}
}

func TestOptionsOutOfRangeAreNotAccepted(t *testing.T) {
	for want, o := range map[string]Options{
		"number of events": {Options: load.Options{Events: -1}},
		"open orders":      {Options: load.Options{Open: maxOpen + 1}},
		"size":             {Size: maxSize + 1},
		"write 10% as 0.1": {Options: load.Options{OutOfOrder: 10}},
		"a share":          {Options: load.Options{Skew: math.NaN()}},
		"add up":           {Options: load.Options{OutOfOrder: 0.5, Duplicated: 0.5}},
		"prefix":           {Prefix: `a"b`},
	} {
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", o, err, want)
		}
	}
}

func BenchmarkGenerate(b *testing.B) {
	g, _ := New(Options{Options: load.Options{Events: load.MaxEvents, Open: 100_000, OutOfOrder: 0.1, Duplicated: 0.02}})
	b.ReportAllocs()
	for b.Loop() {
		g.Next()
	}
}

func BenchmarkCheck(b *testing.B) {
	g, events := generate(b, Options{Options: load.Options{Events: 100_000}})
	c := load.NewChecker(load.Copy(g.Payload()))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		e := &events[i%len(events)]
		_ = c.Add(e.Key, e.Value)
	}
}
