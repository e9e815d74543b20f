package verify

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

const (
	causeSameEvent     = "it repeats an event at its key's position"
	causeDistinct      = "it differs from the other events at its position, so it is no duplicate"
	causeEarlierLatest = "it is newer by this `order.latest`, and the stage ran with another"

	whyEdited       = "`order.latest` was edited, and it is not on record which expression judged it"
	whyCleared      = "an operator cleared its key's position, and it is not on record between which records"
	whyUpgraded     = "it repeats a record from before the upgrade, of which the key's state keeps less"
	whyIncomparable = "its position and the key's last cannot be compared for certain, and an earlier release took it for the newer"
)

// byLatest follows each lane by itself, which decides all for a key with one. A record that survives its
// own lane may still have been overtaken from another.
func (a *audit) byLatest(records []*input) (turns []turn) {
	var tops []*input // each lane's newest
	scattered := !records[0].sameLane(records[len(records)-1])
	for lane := range runs(records, (*input).sameLane) {
		if survivors := a.followLane(lane, scattered); len(survivors) > 0 {
			turns, tops = append(turns, survivors...), append(tops, survivors[len(survivors)-1].input)
		}
	}
	slices.SortStableFunc(turns, func(x, y turn) int { return bytes.Compare(x.position, y.position) })
	var kept []turn
	for equals := range runs(turns, func(x, y turn) bool { return bytes.Equal(x.position, y.position) }) {
		for i := range equals {
			t := &equals[i]
			if t.rank = int64(len(kept)); !scattered {
				t.rank += int64(i)
			}
			if slices.ContainsFunc(tops, func(top *input) bool { return !top.sameLane(t.input) && bytes.Compare(top.position, t.position) > 0 }) {
				t.weaken(possible, whyInterleaved)
			}
		}
		kept = append(kept, a.withoutTwins(equals)...)
	}
	return kept
}

func (a *audit) followLane(lane []*input, scattered bool) (turns []turn) {
	var newest []byte
	var lastStale, mayReplay bool
	var deletes laneDeletes
	var leader, deleted *input  // the first record at newest, and the last tombstone
	seen := map[uint64]*input{} // at newest
	past := a.unknownPast()
	for _, in := range lane {
		t := turn{input: in}
		if past != "" {
			t.weaken(possible, past)
		}
		if !in.bare {
			age := bytes.Compare(in.position, newest)
			if age != 0 && leader != nil && !scattered && past == "" && !a.checkComparable(in, leader, age < 0) {
				continue
			}
			if lastStale = age < 0; age > 0 {
				newest, leader, seen = in.position, in, emptied(seen)
			}
		} else if in.position, deleted = newest, in; scattered {
			t.weaken(possible, whyInterleaved)
		} else if mayReplay { // a tombstone is as stale as the record before it
			t.weaken(possible, whyReplayed)
		}
		mayReplay = mayReplay || in.last != nil && (a.rules.DeadLetter.Continue || in.last.reason == core.Unreadable)
		if a.key.mayBeForgotten || in.bare && t.certainty == possible {
			t.chain = unchained
		}
		twin := seen[a.eventOf(in)]
		repeat := !in.bare && !lastStale && twin != nil
		// Format 1 stored no tombstones, and fingerprints only of the value as it was spelled.
		if repeat && !in.format1 && (deleted != nil && deleted.format1 || twin.format1 && !bytes.Equal(twin.Value, in.Value)) {
			t.assumes, a.key.dropsAssume = whyUpgraded, whyUpgraded
		}
		if !in.bare && !lastStale && !repeat && len(seen) > 0 {
			t.cause = causeDistinct
		} else if a.history.latestEdited {
			t.cause = causeEarlierLatest
		}
		if !lastStale {
			repeat = deletes.repeats(&t, repeat, len(seen), a.rules.Tombstones)
		}
		if !in.bare && !lastStale && twin == nil {
			seen[a.eventOf(in)] = in
		}
		switch {
		case !lastStale && !repeat:
			turns = append(turns, t)
		case in.settled():
		case t.certainty == possible:
			t.chain, in.position = unchained, newest
			turns = append(turns, t)
		case lastStale:
			a.Fates.Stale++
			a.expectStaleCopy(in, true)
		default:
			in.dropCause = causeSameEvent
			a.dropRepeat(in, !scattered)
		}
	}
	return turns
}

// allowForOperators notes that a key's records may have met another position than their own order leads to.
// The first release refuses an edited order.latest, so there the edit can only be meant to judge it.
func (a *audit) allowForOperators(key []byte) {
	switch h := &a.history; {
	case a.mayHaveRunEdited():
		a.key.assumes, a.key.dropsAssume = whyEdited, whyEdited
	case h.clearedAll || h.cleared[string(key)]:
		a.key.assumes, a.key.dropsAssume = whyCleared, whyCleared
	}
}

func (a *audit) mayHaveRunEdited() bool {
	return a.history.latestEdited && (a.cut.agreed.Format > 1 || a.history.upgraded)
}

// checkComparable demands a dead letter for a position that has its order only by accident. It returns false
// if it has given the record its fate.
func (a *audit) checkComparable(in, last *input, looksOlder bool) bool {
	a.scope.Reset(&in.Record)
	_, err := a.rules.Order.Latest.Compare(&a.scope,
		expression.Position{Order: in.position, Forms: in.forms}, expression.Position{Order: last.position, Forms: last.forms})
	switch {
	case err == nil || in.last != nil || in.held || a.key.dropsAssume != "":
	case in.format1 != last.format1 || in.format1 && !looksOlder:
		a.doubt(whyIncomparable, in.key)
	default:
		a.unaccounted(in, fmt.Sprintf("it is no dead letter, although it follows %s: %v", last.origin(), err))
		return false
	}
	return true
}

// eventOf tells events at one position apart.
func (a *audit) eventOf(in *input) uint64 {
	if a.rules.Order.DropRepeats {
		return 0
	}
	return in.identity
}

// dropRepeat accounts for a repeat, which another lane may have made stale first.
func (a *audit) dropRepeat(in *input, surely bool) {
	if surely {
		a.Fates.Duplicate++
		return
	}
	a.Fates.Undecided++
	a.doubt(whyInterleaved, in.key)
	a.expectStaleCopy(in, false)
}

// withoutTwins keeps one turn for each event among those at one position.
func (a *audit) withoutTwins(equals []turn) (kept []turn) {
	if equals[0].sameLane(equals[len(equals)-1].input) {
		return equals
	}
	slices.SortStableFunc(equals, func(x, y turn) int { return y.claim() - x.claim() })
	firsts := map[uint64]int{}
	for _, t := range equals {
		first, isTwin := firsts[a.eventOf(t.input)]
		if isTwin && !t.bare && !t.settled() && a.unknownPast() == "" {
			a.dropRepeat(t.input, t.certainty == exact && kept[first].certainty < possible)
			a.allowForTwin(&kept[first], t.input)
			continue
		}
		if !t.bare {
			firsts[a.eventOf(t.input)] = len(kept)
		}
		kept = append(kept, t)
	}
	for i := range kept {
		if len(kept) > 1 {
			kept[i].weaken(unplaced, whyInterleaved)
		}
	}
	return kept
}
