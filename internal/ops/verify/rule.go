package verify

import (
	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/order"
)

// orderRule decides which of a key's records had a turn, and in what order.
//
// These rules share no code with the engine's. They see all of a key's records at once, where the engine sees
// one at a time, so the two are unlikely to make the same mistake. A new rule is a file rule_NAME.go and a
// case in ruleOf.
type orderRule interface {
	traits() ruleTraits
	// read notes the record's number or position. placed is false if it has none, or if the rule needs none.
	read(in *input, scope *expression.Scope) (placed bool, err error)
	// turns takes k.records, sorted by lane and offset. It counts the fate of each record that it gives no turn.
	turns(k *keyReplay) []turn
	// ifForgotten says what would be different if the key had been forgotten between two of its records.
	ifForgotten(k *keyReplay) difference
}

// ruleTraits is what the rest of this package must know of a rule, beyond the facts in its order.Kind.
type ruleTraits struct {
	// numberInValue is set if a record's value alone decides its number, so that one value has at most one turn.
	numberInValue bool
	// comparesPositions is set if the rule dead-letters a position that it cannot compare with the key's last.
	comparesPositions bool
	neverVerified     []string
}

// difference is how much a key's being forgotten can change.
type difference uint8

const (
	noDifference difference = iota
	// With moreTurns, records that were to be dropped may have had turns, and all other turns stay as they are.
	moreTurns
	otherTurns
)

// ruleOf is the only place in this package that asks which order rule a stage has. It returns nil for a rule
// that has no twin here, since judging by another would raise false alarms.
func ruleOf(rules *core.Rules) orderRule {
	switch settings := &rules.Order; settings.Kind {
	case order.Arrival:
		return arrivalRule{}
	case order.Sequence:
		return sequenceRule{settings}
	case order.Latest:
		return latestRule{settings}
	default:
		return nil
	}
}
