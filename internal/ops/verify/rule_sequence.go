package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/order"
)

const whyTombstones = "the key has tombstones with no number, and those that wait behind one gap count as one"

// sequenceRule is `order: {sequence: ...}`. Each number has one turn, in the order of the numbers, so the lanes
// hardly matter. What is left to judge is repeats (here), numbers that were passed over (rule_sequence_gaps.go),
// and tombstones, which have no number (rule_sequence_deletes.go).
type sequenceRule struct{ *order.Settings }

func (r sequenceRule) traits() ruleTraits {
	return ruleTraits{numberInValue: !r.By.Reads().Metadata()}
}

func (r sequenceRule) read(in *input, scope *expression.Scope) (bool, error) {
	number, err := r.By.Sequence(scope)
	if err == nil {
		in.number = number
	}
	return err == nil, err
}

// ifForgotten minds that a forgotten key takes a repeat for new, and may begin at any number or skip to it.
func (r sequenceRule) ifForgotten(k *keyReplay) difference {
	c := takeCensus(k.records)
	if c.repeats || c.tombstones < len(k.records) && (r.AnyFirst || numberedKey{r, k}.maySkip()) {
		return otherTurns
	}
	return noDifference
}

func (r sequenceRule) turns(k *keyReplay) []turn {
	turns := numberedKey{r, k}.decide()
	for i := range turns {
		if k.unseen != "" && k.hiddenKeys[string(k.key)] && !turns[i].stopped() && !k.history.lettersLost {
			turns[i].weaken(possible, k.unseen)
		}
	}
	return turns
}

// numberedKey applies the rule to one key.
type numberedKey struct {
	sequenceRule
	*keyReplay
}

func (k numberedKey) decide() []turn {
	if !k.hasBareTombstone() {
		return k.byNumber()
	}
	if k.hasPlainLane() {
		return k.byOffset()
	}
	if c := takeCensus(k.records, k.late); c.repeats && (c.tombstones > 1 || k.unknownPast() != "") {
		return allPossible(k.records, whyResentDelete)
	}
	return k.byNumber()
}

func (k numberedKey) byNumber() (turns []turn) {
	slices.SortStableFunc(k.records, func(x, y *input) int { return cmp.Or(cmp.Compare(x.number, y.number), tracedFirst(x, y)) })
	var tombstones []*input
	numbered := k.records
	for len(numbered) > 0 && numbered[0].bare { // They have noNumber, which is sorted first.
		tombstones, numbered = append(tombstones, numbered[0]), numbered[1:]
	}
	if k.mayBeForgotten && k.ifForgotten(k.keyReplay) == otherTurns {
		return allPossible(slices.Concat(numbered, tombstones), whyForgotten)
	}
	for copies := range runs(numbered, func(x, y *input) bool { return x.number == y.number }) {
		turns = append(turns, k.firstOf(copies))
	}
	if len(turns) > 0 {
		k.checkGaps(turns, numbered)
		k.checkLateLetters(numbered)
	}
	if len(tombstones) == 1 && k.unseen == "" {
		return append(turns, turn{input: tombstones[0], chain: unchained})
	}
	return append(turns, allPossible(tombstones, whyTombstones)...)
}

// firstOf gives a number's turn to the first of its records, and accounts for the others.
func (k numberedKey) firstOf(copies []*input) turn {
	first := copies[0]
	t := turn{input: first, rank: first.number}
	if k.unseen != "" && (k.DropRepeats || k.Identity != nil) { // A record that is gone may have had the turn, with another value.
		t.weaken(unknowable, k.unseen)
	}
	for _, other := range copies[1:] {
		t.scattered = t.scattered || !other.sameLane(first)
		first.certain = first.certain && !t.scattered // It is not known which of them came first.
		switch {
		case other.stopped():
		case k.DropRepeats || other.identity == first.identity:
			k.report.Fates.Duplicate++
			k.allowForTwin(&t, other)
		case k.history.lettersLost || k.cut.keptStateThroughReset():
			k.report.Fates.Undecided++
			t.weaken(unknowable, cmp.Or(k.unseen, whyLettersLost))
		default:
			k.unaccounted(other, fmt.Sprintf("it has the number of %s and other content, but there is no dead letter for it", first.origin()))
		}
	}
	return t
}
