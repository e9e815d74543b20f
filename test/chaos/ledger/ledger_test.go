package ledger

import (
	"bytes"
	"slices"
	"testing"
)

const events = 60_000

func TestNumbersAndBalancesAddUp(t *testing.T) {
	numbers, sums := map[int]int{}, map[int]int{}
	for id := range events {
		e := At(id)
		numbers[e.Account]++
		sums[e.Account] += e.amount()
		if e.Number != numbers[e.Account] || e.balance() != sums[e.Account] {
			t.Fatalf("%+v has balance %d, want number %d and balance %d", e, e.balance(), numbers[e.Account], sums[e.Account])
		}
	}
}

func TestArrivalsAreWholeDisorderedAndRepeated(t *testing.T) {
	arrivals, checker := NewArrivals(1), NewChecker(Sinks[0], events)
	see := func(e Event) { checker.See(e.AppendKey(nil), e.AppendValue(nil)) }
	for range events {
		arrivals.Next(see)
	}
	arrivals.Flush(see)
	v := checker.Verdict()
	if v.Lost+v.Wrong > 0 || v.Duplicated != arrivals.Duplicates || v.Duplicated < events/100 || v.OutOfOrder < events/50 {
		t.Errorf("%+v, with %d duplicates made", v, arrivals.Duplicates)
	}
}

func TestCheckerFindsEachFault(t *testing.T) {
	type record struct{ key, value []byte }
	for _, sink := range Sinks {
		var right []record
		var first, second int // two records of one account
		at := map[int]int{}
		for id := range events {
			if e := At(id); sink.takes(e) {
				if earlier, ok := at[e.Account]; ok {
					first, second = earlier, len(right)
				}
				at[e.Account] = len(right)
				right = append(right, record{sink.key(e, nil), sink.value(e, nil)})
			}
		}
		check := func(name string, want [4]int, spoil func([]record) []record) {
			checker := NewChecker(sink, events)
			for _, r := range spoil(slices.Clone(right)) {
				checker.See(r.key, r.value)
			}
			v := checker.Verdict()
			if got := [4]int{v.Lost, v.Duplicated, v.OutOfOrder, v.Wrong}; got != want || (v.Example == "") != (want == [4]int{}) {
				t.Errorf("%s, %s: %+v, want %v", sink.Topic, name, v, want)
			}
		}
		check("right", [4]int{}, func(r []record) []record { return r })
		check("lost", [4]int{1, 0, 0, 0}, func(r []record) []record { return r[1:] })
		check("doubled", [4]int{0, 1, 0, 0}, func(r []record) []record { return append(r, r[0]) })
		check("invented", [4]int{0, 0, 0, 1}, func(r []record) []record { return append(r, record{}) })
		check("changed", [4]int{0, 0, 0, 1}, func(r []record) []record {
			r[0].value = bytes.Replace(r[0].value, []byte("}"), []byte("0}"), 1)
			return r
		})
		if second > 0 {
			check("swapped", [4]int{0, 0, 1, 0}, func(r []record) []record {
				r[first], r[second] = r[second], r[first]
				return r
			})
		}
	}
}
