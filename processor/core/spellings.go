package core

import (
	"bytes"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
)

// Spellings leads from a key's name to the key that format 1 stored for it.
//
// Format 1 kept a number, list or object as its record spelled it, and the spelling decided the key's home,
// its outputs' Kafka key and its dedupe ids. Such keys stay where they are, and every task translates
// before it routes. Moving them would not do: the stored bytes 7.0 may as well be the text "7.0".
type Spellings struct {
	// Members covers the usual case, in which all keys list their members alike. New keys follow it too.
	Members expression.MemberOrders
	// Others returns a name's stored keys, unless Members gives the only one. Records go to the first.
	// It may be nil. Its failures stay with it, as a Store's do.
	Others func(name []byte, isText bool) [][]byte
	// Merged is set if some name has several keys, and no reset has cleared their state since.
	Merged bool
	// UnrelatedKafkaKeys is set if the last records before the upgrade needed aliases, of which format 1 kept none.
	UnrelatedKafkaKeys bool
}

// WithSpellings returns the rules of a stage that has keys from format 1. s may be nil.
func (r *Rules) WithSpellings(s *Spellings) *Rules {
	if s == nil {
		return r
	}
	spelled := *r
	spelled.spellings = s
	return &spelled
}

// Keys returns the stored keys that a name stands for. Records go to the first.
func (s *Spellings) Keys(name []byte, isText bool) [][]byte {
	if s.Others != nil {
		if keys := s.Others(name, isText); len(keys) > 0 {
			return keys
		}
	}
	if !isText {
		name = s.Members.Arrange(name)
	}
	return [][]byte{name}
}

// KeyIn returns the key whose state a store entry holds, or nil if it is another entry.
func KeyIn(entry []byte) []byte {
	if entry[0] != spaceKey {
		return nil
	}
	return entry[1:]
}

// keyInFormat1 returns the key that format 1 gave a record that now has this key.
func (r *Rules) keyInFormat1(key []byte, e *event) []byte {
	if r.Key == nil || !e.format1 {
		return key
	}
	var scope expression.Scope
	scope.Reset(&e.Record)
	if spelled, err := r.Key.Text(&scope); err == nil && len(spelled) > 0 {
		return spelled
	}
	return key
}

// mergedField is set in the state of a key that was parked because it has several stored spellings.
const mergedField = "#merged"

// parkIfMerged dead-letters the first record whose key format 1 stored twice, as only a person can say
// what becomes of the other's state. hadTurn tells whether the order rule has admitted the record.
func (p *Processor) parkIfMerged(k *keyState, tx *Tx, hadTurn bool) bool {
	s := p.rules.spellings
	if !s.Merged || tx.in.reread || k.state.Get(mergedField) != nil {
		return false
	}
	var scope expression.Scope // tx's own has the stage's key in place of the Kafka key
	scope.Reset(&tx.in.Record)
	name, err := p.rules.Key.Name(&scope)
	if err != nil {
		return false
	}
	keys := s.Others(name, p.rules.Key.GivesText(&scope))
	if len(keys) < 2 {
		return false
	}
	k.state, k.dirty = k.state.With(nil, mergedField, []byte("true")), true
	if hadTurn {
		p.finish(tx)
	}
	p.deadLetter(k, &tx.in, letter{reason: Rejected, parks: true, hadTurn: hadTurn, problem: fmt.Sprintf(
		"an earlier release kept this key apart under several spellings: %.400s. All its records now go to the first, "+
			"which lacks the others' state. Compare them with `eosproc key`, send again what the first must have, "+
			"and go on with `eosproc retry`", bytes.Join(keys, []byte(" and ")))})
	return true
}
