// Package edits decides whether an edited topology may go on with a stage's state. meaning.go compares the
// key and the order rule with those in the journal, and steps.go does so for the steps. It does no I/O.
package edits

import (
	"cmp"
	"strings"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/order"
	"github.com/eosproc/eosproc/txn/journal"
)

// Check fails if the topology would misread the stage's state, or give one step the idempotency keys or
// dedupe ids of another.
func Check(rules *core.Rules, agreed *journal.Agreement) error {
	if err := CheckMeaning(MeaningOf(rules), agreed.Meaning); err != nil {
		return err
	}
	return checkSteps(agreed.History.Steps, rules.Owners)
}

// latestRule starts the meaning of that order rule. Its expression follows.
var latestRule = order.Latest.Name + " "

// MeaningOf returns what the journal records of a stage's rules.
func MeaningOf(rules *core.Rules) journal.Meaning {
	m := journal.Meaning{Partitioner: cmp.Or(rules.Partitioner, partition.Murmur2), Key: "key", Order: rules.Order.Name}
	if rules.Key != nil {
		m.Key = recorded("", rules.Key)
	}
	if rules.Order.By != nil {
		m.Order = recorded(rules.Order.Name+" ", rules.Order.By)
	}
	if rules.Order.Identity != nil {
		m.Identity = recorded("", rules.Order.Identity)
	}
	return m
}

// CheckMeaning fails if state that was built with one meaning would be misread with another. Two edits are
// harmless: another expression under the latest rule, and an added `?? null`.
func CheckMeaning(now, stored journal.Meaning) error {
	if bothLatest(now, stored) {
		now.Order = stored.Order
	}
	for _, part := range []struct{ name, was, now string }{
		{"key", stored.Key, now.Key},
		{"order rule", stored.Order, now.Order},
		{"order.identity", cmp.Or(stored.Identity, "value"), cmp.Or(now.Identity, "value")},
		{"source.partitioner", string(stored.Partitioner), string(now.Partitioner)},
	} {
		if digestOf(part.was) != digestOf(part.now) {
			return fault.Stage.Errorf("the %s %s. Change it back, give the stage a new name, or start over with `eosproc reset --clear-state`",
				part.name, describeChange(part.was, part.now))
		}
	}
	return nil
}

func bothLatest(a, b journal.Meaning) bool {
	return strings.HasPrefix(a.Order, latestRule) && strings.HasPrefix(b.Order, latestRule)
}

// FirstLatest returns the expression of order.latest that the state was first built with, or nothing if it
// has not been edited. The journal goes on recording that one, since it gave the positions that name no other.
func FirstLatest(rules *core.Rules, agreed *journal.Agreement) string {
	first, now := agreed.Meaning, MeaningOf(rules)
	if !bothLatest(first, now) || digestOf(first.Order) == digestOf(now.Order) {
		return ""
	}
	return strings.TrimPrefix(first.Order, latestRule)
}
