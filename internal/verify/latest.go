package verify

import (
	"bytes"
	"slices"

	"github.com/eosproc/eosproc/processor"
)

const (
	causeSameEvent = "it repeats an event at its key's position"
	causeDistinct  = "it differs from the other events at its position, so it is no duplicate"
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
	seen := map[uint64]bool{} // at newest
	past := a.unknownPast()
	for _, in := range lane {
		t := turn{input: in}
		if past != "" {
			t.weaken(possible, past)
		}
		if !in.bare {
			age := bytes.Compare(in.position, newest)
			if lastStale = age < 0; age > 0 {
				newest, seen = in.position, emptied(seen)
			}
		} else if in.position = newest; scattered {
			t.weaken(possible, whyInterleaved)
		} else if mayReplay { // a tombstone is as stale as the record before it
			t.weaken(possible, whyReplayed)
		}
		mayReplay = mayReplay || in.last != nil && (a.rules.DeadLetter.Continue || in.last.reason == processor.Unreadable)
		if a.key.mayBeForgotten || in.bare && t.certainty == possible {
			t.chain = unchained
		}
		repeat := !in.bare && !lastStale && seen[a.eventOf(in)]
		if !in.bare && !lastStale && !repeat && len(seen) > 0 {
			t.cause = causeDistinct
		}
		if !lastStale {
			repeat = deletes.repeats(&t, repeat, len(seen), a.rules.Tombstones)
		}
		if !in.bare && !lastStale {
			seen[a.eventOf(in)] = true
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
