package model

import (
	"reflect"
	"testing"
	"time"
)

// timed takes each input as its second, number and token. Number 3 is a last event.
func timed(rows ...[3]int) (inputs []Timed) {
	for id, row := range rows {
		inputs = append(inputs, Timed{ID: id, At: time.Duration(row[0]) * time.Second, Number: int64(row[1]), Token: row[2], Last: row[1] == 3})
	}
	return inputs
}

var (
	gaps    = Deadlines{Rule: Sequence, SkipGapsAfter: 5 * time.Second}
	dedupes = Deadlines{Rule: Arrival, Dedupe: 5 * time.Second}
	forgets = Deadlines{Rule: Latest, ForgetAfter: 5 * time.Second}
)

func TestLiveFollowsTheManual(t *testing.T) {
	for name, c := range map[string]struct {
		Deadlines
		inputs []Timed
		want   Outcome
	}{
		"a gap filled in time":     {gaps, timed([3]int{0, 2}, [3]int{4, 1}), Outcome{Outputs: []Counted{{1, 1}, {0, 2}}}},
		"a gap filled too late":    {gaps, timed([3]int{0, 2}, [3]int{6, 1}), Outcome{[]Counted{{0, 1}}, []int{1}}},
		"progress renews the wait": {gaps, timed([3]int{0, 3}, [3]int{4, 1}, [3]int{8, 2}), Outcome{Outputs: []Counted{{1, 1}, {2, 2}, {0, 3}}}},
		"a repeat renews no id":    {dedupes, timed([3]int{0}, [3]int{4}, [3]int{6}), Outcome{Outputs: []Counted{{0, 1}, {2, 2}}}},
		"a key is forgotten":       {forgets, timed([3]int{0, 3}, [3]int{4, 1}, [3]int{6, 1}), Outcome{Outputs: []Counted{{0, 1}, {2, 1}}}},
	} {
		if got := c.Live(c.inputs).Outcome; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAScatteredKeyMayOnlyFareBetter(t *testing.T) {
	for name, c := range map[string]struct {
		Deadlines
		inputs []Timed
		got    Outcome
		broken bool
	}{
		"a late number taken":       {gaps, timed([3]int{0, 2}, [3]int{6, 1}), Outcome{Outputs: []Counted{{1, 1}, {0, 2}}}, false},
		"a timely number skipped":   {gaps, timed([3]int{0, 2}, [3]int{4, 1}), Outcome{[]Counted{{0, 1}}, []int{1}}, true},
		"the other copy applied":    {dedupes, timed([3]int{0}, [3]int{4}), Outcome{Outputs: []Counted{{1, 1}}}, false},
		"a repeat applied":          {dedupes, timed([3]int{0}, [3]int{4}), Outcome{Outputs: []Counted{{1, 1}, {0, 2}}}, true},
		"an id's later use dropped": {dedupes, timed([3]int{0}, [3]int{6}), Outcome{Outputs: []Counted{{0, 1}}}, true},
	} {
		key := TimedKey{Deadlines: c.Deadlines, Inputs: c.inputs, Scattered: true}
		if findings := key.Check(c.got, true); len(findings) > 0 != c.broken {
			t.Errorf("%s: got %v", name, findings)
		}
	}
}
