package ledger

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/eosproc/eosproc/test/kit/load"
)

// inOrder returns the first events of the load, each once and each account's in order.
func inOrder(count int64) (*load.Generator, []load.Record) {
	g := NewGenerator(1)
	var records []load.Record
	for r, ok := g.Next(); ok; r, ok = g.Next() {
		if !r.Duplicate {
			records = append(records, r)
		}
		if g.Counts().Unique == count {
			g.Finish()
		}
	}
	slices.SortStableFunc(records, func(a, b load.Record) int { return a.Number - b.Number })
	return g, records
}

func TestBalancesAddUpAndTheServiceGetsItsShare(t *testing.T) {
	_, records := inOrder(400_000)
	sums := map[int]int64{}
	var charged, failing float64
	for _, r := range records {
		m := MovementOf(r.Event)
		if sums[r.KeyID] += m.amount(); m.balance() != sums[r.KeyID] {
			t.Fatalf("%s has the balance %d, want %d", r.Value, m.balance(), sums[r.KeyID])
		}
		if m.Charged() {
			charged++
			failing += float64(min(m.Failures(), 1))
		}
	}
	if math.Abs(float64(len(records))/charged/chargeEvery-1) > 0.1 || math.Abs(failing/charged-3.0/8) > 0.05 {
		t.Errorf("of %d movements, %v are charged, and %v of those fail", len(records), charged, failing)
	}
}

func TestEachSinkNoticesEachFault(t *testing.T) {
	g, events := inOrder(60_000)
	for _, sink := range Sinks {
		var right []load.Record
		for _, r := range events {
			if sink.Takes == nil || sink.Takes(r.Event) {
				r.Key, r.Value = sink.Render(nil, r.Event)
				right = append(right, r)
			}
		}
		// The counts are of lost, doubled, out-of-order and altered records.
		check := func(name string, want [4]int64, spoil func([]load.Record) []load.Record) {
			checker := load.NewChecker(sink.Sink)
			for _, r := range spoil(slices.Clone(right)) {
				_ = checker.Add(r.Key, r.Value)
			}
			if r := checker.Report(g.Sent()); [4]int64{r.Lost, r.Doubled, r.OutOfOrder, r.Altered} != want {
				t.Errorf("%s, %s: %v, want %v", sink.Topic, name, r, want)
			}
		}
		check("right", [4]int64{}, func(r []load.Record) []load.Record { return r })
		check("lost", [4]int64{1, 0, 0, 0}, func(r []load.Record) []load.Record { return r[1:] })
		check("doubled", [4]int64{0, 1, 0, 0}, func(r []load.Record) []load.Record { return append(r, r[0]) })
		check("invented", [4]int64{0, 0, 0, 1}, func(r []load.Record) []load.Record { return append(r, load.Record{}) })
		check("changed", [4]int64{1, 0, 0, 1}, func(r []load.Record) []load.Record {
			r[0].Value = bytes.Replace(r[0].Value, []byte("}"), []byte("0}"), 1)
			return r
		})
		if second := 1 + slices.IndexFunc(right[1:], func(r load.Record) bool { return r.KeyID == right[0].KeyID }); second > 0 {
			check("swapped", [4]int64{0, 0, 1, 0}, func(r []load.Record) []load.Record {
				r[0], r[second] = r[second], r[0]
				return r
			})
		}
	}
}
