package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

// The audit's own account of forget_after and skip_gaps_after. See arrival.go for how far it can be trusted.

const (
	causeNotForgotten = "by the timestamps it came before `forget_after` had passed, so its key was forgotten too early"
	causeSkippedEarly = "by the timestamps it came before `skip_gaps_after` had passed, so its number was skipped too early"
)

func byArrival(x, y *input) int { return cmp.Compare(x.arrival.Earliest, y.arrival.Earliest) }

// allowForForgetting decides whether the key may have been forgotten before one of its records.
func (a *audit) allowForForgetting(records []*input, stateful bool) {
	after := a.rules.Order.ForgetAfter
	if after == 0 || a.unseen != "" {
		a.key.mayBeForgotten = after > 0
		return
	}
	var finished *input // the first that may have
	for _, in := range records {
		if (finished == nil || byArrival(in, finished) < 0) && a.mayFinish(in) {
			finished = in
		}
	}
	if finished == nil || !a.mayBeOver(finished, after) {
		return
	}
	last := slices.MaxFunc(records, byArrival)
	within, certainly := cameWithin(finished, last, after)
	switch {
	case !within:
		a.key.mayBeForgotten = true
	case certainly && !slices.ContainsFunc(records, func(in *input) bool { return !in.certain }):
		a.key.dropCause = causeNotForgotten
	case stateful || a.forgettingChangesTurns(records):
		a.key.dropsAssume = whyTimestamps
		// The records of one lane up to the first that may finish the key met it before it could be forgotten.
		firstLife := records[0].sameLane(records[len(records)-1])
		for _, in := range records {
			in.mayBeginAnew = !firstLife
			firstLife = firstLife && !a.mayFinish(in)
		}
	case a.rules.Order.Latest != nil: // a forgotten key takes what would have been stale, and all else as before
		a.key.dropsAssume = whyTimestamps
	}
}

// mayFinish reports that last_when may have held for a record.
func (a *audit) mayFinish(in *input) bool {
	if !a.lastWhenReadsInput {
		return true
	}
	a.scope.Reset(&in.Record)
	a.scope.Key = in.key
	last, err := a.rules.Order.LastWhen.Bool(&a.scope)
	return last || err != nil
}

// readsOnlyInput reports that a condition gives the same before the steps as after them.
func (a *audit) readsOnlyInput(condition *expression.Program) bool {
	return condition != nil && !condition.Reads().State.Any() && !readsReply(condition) &&
		!a.rules.Steps.Any(func(e core.Effects) bool { return e.ChangesValue })
}

// forgettingChangesTurns reports that under the sequence rule a forgotten key may have had other turns.
func (a *audit) forgettingChangesTurns(records []*input) bool {
	order := &a.rules.Order
	if order.Sequence == nil {
		return false
	}
	seen := map[int64]bool{}
	for _, in := range records {
		if seen[in.number] && !in.bare {
			return true
		}
		seen[in.number] = true
	}
	return len(seen) > int(oneIf(seen[noNumber])) && (order.AnyFirst || a.maySkip(records[0].key))
}

// onlyTimeSkips reports that nothing but skip_gaps_after can have taken the key past a number.
func (a *audit) onlyTimeSkips(key []byte) bool {
	return a.rules.Order.SkipGapsAfter > 0 && !a.history.skippedGap[string(key)] && a.unknownPast() == "" && !a.history.lettersLost
}

// filledGapInTime says whether a record came before its number could be skipped. shown is the first record
// to come with a higher number, so the wait began no earlier.
func (a *audit) filledGapInTime(in, shown *input) (did, certainly bool) {
	did, certainly = cameWithin(shown, in, a.rules.Order.SkipGapsAfter)
	return did, certainly && a.key.dropsAssume == ""
}

// checkLateLetters demands that a number which had no turn was really late. records are sorted by number.
func (a *audit) checkLateLetters(records []*input) {
	late := a.key.late
	if len(late) == 0 || len(records) == 0 || !a.onlyTimeSkips(late[0].key) {
		return
	}
	first, firsts := a.rules.Order.First, firstToComeFrom(records)
	if a.rules.Order.AnyFirst {
		first = records[0].number
	}
	for _, in := range late {
		higher, hadTurn := slices.BinarySearchFunc(records, in.number, func(r *input, n int64) int { return cmp.Compare(r.number, n) })
		if hadTurn || higher == len(records) || in.number < first {
			continue
		}
		switch inTime, certainly := a.filledGapInTime(in, firsts[higher]); {
		case inTime && certainly:
			a.flag(Discrepancy{Kind: Loss, Key: shown(in.key), Numbers: numbers(in.number), Inputs: []core.Origin{in.origin()},
				Detail: fmt.Sprintf("it is the `late` dead letter %s, but %s", in.last.id, causeSkippedEarly)})
		case inTime:
			a.doubt(whyTimestamps, in.key)
		}
	}
}

// firstToComeFrom returns, for each place in records, the record from there on that came first.
func firstToComeFrom(records []*input) []*input {
	firsts := slices.Clone(records)
	for i := len(firsts) - 2; i >= 0; i-- {
		firsts[i] = slices.MinFunc(firsts[i:i+2], byArrival)
	}
	return firsts
}

// allowForOvertaking weakens the turns that a higher number may have come before. With `repeats: drop` they
// are then dropped without a trace, unless they came in time. records are those of the turns, and their repeats.
func (a *audit) allowForOvertaking(turns []turn, records []*input) {
	timed := !a.rules.Order.AnyFirst && a.onlyTimeSkips(turns[0].key)
	firsts, higher := firstToComeFrom(records), len(records)
	earliest, mixed := turns[len(turns)-1].input, false
	for i := len(turns) - 2; i >= 0; i-- {
		t := &turns[i]
		for records[higher-1].number > t.number {
			higher--
		}
		if mixed = mixed || turns[i+1].scattered || !t.sameLane(earliest); !mixed && t.Offset < earliest.Offset {
			earliest = t.input
			continue
		}
		switch inTime, certainly := a.filledGapInTime(t.input, firsts[higher]); {
		case !timed || !inTime:
			t.weaken(possible, whySkipped)
		case certainly:
			t.cause = causeSkippedEarly
		default:
			t.assumes = whyTimestamps
		}
	}
}
