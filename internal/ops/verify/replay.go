package verify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

var errTooLong = errors.New("it is too long")

// replay gives every input record its fate, and writes down the outputs that follow.
func (a *audit) replay(ctx context.Context) error {
	rules := a.rehearsalRules()
	a.history.hidden = a.history.hiddenKeys()
	var parsed []input
	var records []*input
	for part := range a.inputs.parts() {
		a.Progress("replay", int64(part), int64(a.inputs.parts()))
		parsed, records = parsed[:0], records[:0]
		if err := a.inputs.take(part, func(r *record.Reader) { parsed = append(parsed, input{Record: r.Record(), timing: readTiming(r)}) }); err != nil {
			return err
		}
		for i := range parsed {
			if parsed[i].parse(a.rules, &a.scope); a.meetsOrderRule(&parsed[i]) || parsed[i].isLate() {
				records = append(records, &parsed[i])
			}
		}
		slices.SortFunc(records, byKeyAndLane)
		stage := a.newRehearsal(rules)
		for ofKey := range runs(records, func(x, y *input) bool { return bytes.Equal(x.key, y.key) }) {
			a.replayKey(stage, ofKey)
		}
		if err := cmp.Or(a.expected.err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (in *input) isLate() bool {
	return in.lettered() && in.last.reason == core.Late && in.key != nil && in.readable && !in.rerouted
}

func (a *audit) replayKey(stage *rehearsal, records []*input) {
	a.key, stage.ids = keyContext{mayHaveWaited: a.rules.Order.Sequence != nil || stage.waits}, emptied(stage.ids)
	defer func() { a.key = keyContext{} }()
	a.joinLanes(records)
	records = slices.DeleteFunc(records, func(in *input) bool {
		if a.key.mayHaveWaited = a.key.mayHaveWaited || in.last != nil; in.isLate() {
			a.key.late = append(a.key.late, in)
		}
		return in.isLate()
	})
	if len(records) == 0 {
		return
	}
	a.checkSpellings(records)
	a.allowForOperators(records[0].key)
	a.allowForForgetting(records, stage.stateful)
	a.takeTurns(stage, a.turnsOf(records))
	for _, in := range records {
		if !in.hasTurn {
			a.expectNothing(&turn{input: in, assumes: a.key.dropsAssume, cause: cmp.Or(a.key.dropCause, in.dropCause)})
		}
	}
}

// meetsOrderRule counts the fates that are on record, and reports whether the order rule has seen the record.
func (a *audit) meetsOrderRule(in *input) bool {
	switch in.standing = a.history.of[in.origin()]; {
	case a.cut.travelling[in.origin()]:
		a.Fates.OnItsWay++
	case in.held:
		a.Fates.Held++
		return in.readable && !in.rerouted
	case in.lettered():
		reason := in.last.reason
		a.Fates.DeadLettered[reason]++
		tooLargeToKeep := reason == core.TooLarge && in.last.bodiless && in.Value != nil
		// No step can have found it unreadable, so its position was of another kind than its key's.
		incomparable := reason == core.Unreadable && a.rules.Order.Latest != nil && (len(a.rules.Steps) == 0 || json.Valid(in.Value))
		return in.key != nil && in.readable && !in.rerouted && !tooLargeToKeep && !incomparable && reason != core.Conflict && reason != core.Late
	case in.rerouted:
		a.giveUp(in, whyCorrected)
	case in.bare && a.rules.Tombstones == core.DropTombstones:
		a.Fates.Tombstones++
	case in.key != nil && in.readable:
		return true
	case a.history.lettersLost:
		a.giveUp(in, whyLettersLost)
	case in.key != nil && a.mayHaveRunEdited():
		a.giveUp(in, whyEdited)
	default:
		a.unaccounted(in, fmt.Sprintf("it has no usable key, number or position, yet it is no dead letter: %v", cmp.Or(in.problem, errTooLong)))
	}
	return false
}

func (a *audit) turnsOf(records []*input) []turn {
	switch order := &a.rules.Order; {
	case a.followsPlainLane(records):
		return a.byPlainLane(records)
	case a.deletesAreTangled(records):
		return allPossible(records, whyResentDelete)
	case order.Sequence != nil:
		return a.bySequence(records)
	case order.Latest != nil:
		return a.byLatest(records)
	}
	return a.inArrivalOrder(records)
}

// allowForHistory weakens a turn for what happened to its record or to the stage.
func (a *audit) allowForHistory(t *turn) {
	latest := a.rules.Order.Latest != nil
	if t.last != nil && (a.rules.DeadLetter.Continue || latest && t.last.reason == core.Unreadable) {
		t.chain = unchained
		if t.weaken(unplaced, whyReplayed); latest {
			t.weaken(possible, whyReplayed)
		}
	}
	switch {
	case t.corrected:
		t.weaken(unknowable, whyCorrected)
	case a.cut.keptStateThroughReset():
		t.weaken(possible, whyReset)
	case a.unseen != "" && t.Value == nil && a.rules.Key.Reads().Value.Any():
		t.weaken(possible, a.unseen) // a record that is gone may have tied its Kafka key to another key
	case a.history.lettersLost:
		t.weaken(possible, whyLettersLost)
	case a.unseen != "" && a.rules.Order.Sequence != nil && a.history.hidden[string(t.key)]:
		t.weaken(possible, a.unseen)
	}
}

// takeTurns runs one key's turns. Once its state is in doubt, so is all that follows.
func (a *audit) takeTurns(stage *rehearsal, turns []turn) {
	var stateLost string
	for i := range turns {
		t := &turns[i]
		if t.hasTurn = true; t.settled() {
			if t.certainty == unplaced && stage.stateful { // what is unknown lies before it
				stateLost = cmp.Or(stateLost, t.why)
			}
			continue
		}
		if a.allowForHistory(t); stage.stateful && (!t.bare || t.corrected || a.rules.Tombstones == core.ProcessTombstones) {
			if stateLost = cmp.Or(stateLost, t.why); stateLost != "" {
				t.weaken(unknowable, stateLost)
			}
		}
		if t.mayBeginAnew {
			t.assumes = whyTimestamps
		}
		if t.assumes = cmp.Or(t.assumes, a.key.assumes); stage.stateful {
			a.key.assumes = t.assumes
		}
		if why := a.takeTurn(stage, t); why != "" {
			a.giveUp(t.input, why)
			if stage.stateful {
				stateLost = cmp.Or(stateLost, why)
			}
		}
		if stage.keepsMoreThanIDs {
			a.key.assumes = t.assumes
		}
	}
}

const (
	whyOutside    = "its fate depends on a Go handler or on a call's reply, and verify runs neither"
	causeDelete   = "it is a tombstone, which must reach the key that its row was written under"
	causeNoDelete = "it is a tombstone that the steps or the sinks' conditions keep back"
)

// takeTurn returns why the turn's outputs are unknown, or nothing.
func (a *audit) takeTurn(stage *rehearsal, t *turn) (why string) {
	if t.certainty == unknowable {
		return t.why
	}
	fate := stage.run(t, &a.Fates)
	switch {
	case fate == nil && stage.wentOutside:
		return whyOutside
	case t.certainty == possible:
		a.Fates.Undecided++
		a.doubt(t.why, t.key)
		a.expectStaleCopy(t.input, false)
	case fate == nil && t.assumes != "":
		return t.assumes
	case fate == nil:
		a.unaccounted(t.input, "the topology's steps or sinks fail on it, yet it is no dead letter: "+stage.problem)
		return ""
	default:
		if *fate++; t.why == whyInterleaved || t.why == whyReplayed { // its place among its key's outputs
			a.doubt(t.why, t.key)
		}
	}
	if t.cause == causeExpired && t.assumes == "" && a.expiredID == nil {
		a.expiredID = &Discrepancy{Kind: Totals, Key: shown(t.key), Inputs: []core.Origin{t.origin()}}
	}
	if t.Value == nil && t.cause == "" && a.rules.Tombstones != "" {
		if t.cause = causeDelete; len(stage.outputs) == 0 {
			t.cause = causeNoDelete
		}
	}
	for i := range stage.outputs {
		a.expect(t, &stage.outputs[i])
	}
	if t.assumes != "" || len(stage.outputs) == 0 && t.cause != causeNewID && t.cause != causeExpired {
		a.expectNothing(t)
	}
	return ""
}

func (a *audit) unaccounted(in *input, detail string) {
	if a.key.dropsAssume != "" {
		a.giveUp(in, a.key.dropsAssume)
		return
	}
	a.Fates.Unaccounted++
	a.flag(Discrepancy{Kind: Unaccounted, Key: shown(in.key), Numbers: numbers(in.number), Inputs: []core.Origin{in.origin()}, Detail: detail})
}

// giveUp excuses whatever the record may have written.
func (a *audit) giveUp(in *input, why string) {
	a.Fates.Undecided++
	a.doubt(why, in.key)
	for _, topic := range a.topics {
		if topic.blind = true; topic.rekeyed {
			topic.open = true
		} else if !topic.open {
			for _, key := range a.possibleKeys(in) {
				a.addExpected(&expectation{output: output{topic: topic.index, key: key}, flags: opensKey})
			}
		}
	}
}
