package verify

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/processor/core"
)

// The order rules, written apart from the processor's: they see all of a key's records at once, where it
// sees one at a time. Each takes the records by lane and offset.

// certainty is how much is known of a turn.
type certainty uint8

const (
	exact      certainty = iota
	unplaced             // it happened, but what came before it is not all known
	possible             // it may have been dropped instead
	unknowable           // its value is unknown
)

// turn is a record's passage through the steps. The outputs of one chain must be in the order of their ranks.
type turn struct {
	*input
	chain, rank int64
	certainty   certainty
	why         string // it is not exact
	scattered   bool   // its number came by several lanes

	// assumes is set if the turn is as the timestamps or the keys' spelling suggest, but could be otherwise.
	// Outputs that agree then pass, and others are not audited, for this reason.
	assumes string
	cause   string // what it would mean if the outputs disagreed
}

// keyContext is what holds for all of one key's records.
type keyContext struct {
	mayBeForgotten bool
	mayHaveWaited  bool     // a turn may have begun well after its record came
	assumes        string   // as in a turn
	dropsAssume    string   // the same, for the records that have no turn
	dropCause      string   // what it would mean if a record with no turn had outputs
	late           []*input // its `late` dead letters
}

func (t *turn) weaken(to certainty, why string) {
	if to > t.certainty {
		t.certainty, t.why = to, why
	}
}

// unchained is the chain of turns that have no order.
const unchained = -1

// Why a turn is not exact.
const (
	whyInterleaved = "the key came by several partitions, and Kafka does not record how they were interleaved"
	whyRemoved     = "the key's earlier input may have been removed"
	whyReset       = "the key's state may date from before a reset"
	whyCorrected   = "an operator corrected a record, and its new value is not on record"
	whyReplayed    = "a dead letter was retried after its key had moved on"
	whyForgotten   = "the key may have been forgotten and begun anew"
	whySkipped     = "with `repeats: drop`, a record that comes after its number was passed leaves no trace"
	whyLettersLost = "its dead letter, if it had one, was deleted"
	whyTombstones  = "tombstones behind one gap count as one"
)

// unknownPast says why a key's first record may not have been its first, or nothing.
func (a *audit) unknownPast() string {
	if a.unseen == "" && a.key.mayBeForgotten {
		return whyForgotten
	}
	return a.unseen
}

func (a *audit) inArrivalOrder(records []*input) (turns []turn) {
	past, chain := a.unknownPast(), int64(0)
	for i, in := range records {
		if i > 0 && !in.sameLane(records[i-1]) {
			chain++
		}
		t := turn{input: in, chain: chain, rank: int64(i)}
		if past != "" {
			t.weaken(unplaced, past)
		} else if !records[0].sameLane(records[len(records)-1]) {
			t.weaken(unplaced, whyInterleaved)
		}
		turns = append(turns, t)
	}
	return turns
}

func (a *audit) bySequence(records []*input) (turns []turn) {
	// A bare tombstone has noNumber. Within a number, the record that is known to have taken it goes first.
	slices.SortStableFunc(records, func(x, y *input) int {
		return cmp.Or(cmp.Compare(x.number, y.number), cmp.Compare(y.claim(), x.claim()))
	})
	var bare []*input
	for len(records) > 0 && records[0].bare {
		bare, records = append(bare, records[0]), records[1:]
	}
	if a.key.mayBeForgotten && a.forgettingChangesTurns(records) {
		return allPossible(slices.Concat(records, bare), whyForgotten)
	}
	for copies := range runs(records, func(x, y *input) bool { return x.number == y.number }) {
		turns = append(turns, a.firstOf(copies))
	}
	a.checkGaps(turns, records)
	a.checkLateLetters(records)
	if len(bare) == 1 && a.unseen == "" {
		return append(turns, turn{input: bare[0], chain: unchained})
	}
	return append(turns, allPossible(bare, whyTombstones)...)
}

func (in *input) claim() int {
	if in.held || in.last != nil {
		return 1
	}
	return 0
}

func allPossible(records []*input, why string) (turns []turn) {
	for _, in := range records {
		turns = append(turns, turn{input: in, chain: unchained, certainty: possible, why: why})
	}
	return turns
}

// firstOf gives a number's turn to the first of its records, and accounts for the others.
func (a *audit) firstOf(copies []*input) turn {
	order, first := &a.rules.Order, copies[0]
	t := turn{input: first, rank: first.number}
	if a.unseen != "" && (order.DropRepeats || order.Identity != nil) {
		t.weaken(unknowable, a.unseen)
	}
	for _, other := range copies[1:] {
		t.scattered = t.scattered || !other.sameLane(first)
		first.certain = first.certain && !t.scattered // it is not known which of them came first
		switch {
		case other.settled():
		case order.DropRepeats || other.identity == first.identity:
			a.Fates.Duplicate++
			a.allowForTwin(&t, other)
		case a.history.lettersLost || a.cut.keptStateThroughReset():
			a.Fates.Undecided++
			t.weaken(unknowable, cmp.Or(a.unseen, whyLettersLost))
		default:
			a.unaccounted(other, fmt.Sprintf("it differs from %s, which has its number, yet it is no dead letter", first.origin()))
		}
	}
	return t
}

// allowForTwin weakens a turn that a record of another lane may have had, if that would show.
func (a *audit) allowForTwin(t *turn, twin *input) {
	if !twin.sameLane(t.input) && t.claim() == 0 && (!bytes.Equal(twin.Value, t.Value) || a.readsPlace()) {
		t.weaken(unknowable, whyInterleaved)
	}
}

// maySkip also allows for a skip_gaps_after that has since been removed, whose skips no command explains.
func (a *audit) maySkip(key []byte) bool {
	skipped := a.cut.totals.SkippedGaps
	return a.rules.Order.SkipGapsAfter > 0 && skipped > 0 || skipped > a.history.gapCommands || a.history.skippedGap[string(key)]
}

// checkGaps demands a reason for each number that the key has passed without a turn.
func (a *audit) checkGaps(turns []turn, records []*input) {
	if len(turns) == 0 {
		return
	}
	order, next := &a.rules.Order, a.rules.Order.First
	maySkip := a.maySkip(turns[0].key)
	if order.DropRepeats && (maySkip || order.AnyFirst) {
		a.allowForOvertaking(turns, records)
	}
	adopted := order.AnyFirst // this turn may be the key's first
	for i := range turns {
		t := &turns[i]
		switch {
		case t.number == next && !adopted:
		case a.unseen != "":
			t.weaken(unplaced, a.unseen)
		case adopted, maySkip, t.settled(), a.history.lettersLost:
		case a.key.dropsAssume != "":
			a.doubt(a.key.dropsAssume, t.key)
		default:
			a.flag(Discrepancy{Kind: Swap, Key: shown(t.key), Numbers: []int64{t.number, next}, Inputs: []core.Origin{t.origin()},
				Detail: fmt.Sprintf("number %d is not held, although %d has not had its turn and was not skipped", t.number, next)})
		}
		adopted = adopted && t.certainty >= possible
		if parks := t.lettered() && t.last.open && !a.rules.DeadLetter.Continue; !parks && (!t.held || t.last != nil) {
			next = t.number + 1
		}
	}
}

// runs yields each stretch of items that belong together.
func runs[T any](items []T, together func(x, y T) bool) func(func([]T) bool) {
	return func(yield func([]T) bool) {
		for start, end := 0, 1; start < len(items); end++ {
			if end == len(items) || !together(items[start], items[end]) {
				if !yield(items[start:end]) {
					return
				}
				start = end
			}
		}
	}
}
