package core

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/expression"
)

// Tombstones says what happens to a record with a null value.
type Tombstones string

// With none of these, one that has no number or position is unreadable, and any other is an ordinary record.
const (
	// DropTombstones drops one that has no number or position.
	DropTombstones Tombstones = "drop"
	// PassTombstones sends it to the sinks, if it meets the conditions that do not read the value.
	PassTombstones Tombstones = "pass"
	// ProcessTombstones runs every step and sink on it.
	ProcessTombstones Tombstones = "process"
)

// admits reports that a tombstone has a turn even with no number or position.
func (t Tombstones) admits() bool { return t == PassTombstones || t == ProcessTombstones }

// passes reports that the record is a tombstone that skips whatever needs a value.
func (tx *Tx) passes() bool {
	if tx.original != nil {
		return false
	}
	mode := tx.processor.rules.Tombstones
	return mode == PassTombstones || tx.in.kind == tombstone && mode != ProcessTombstones // it may be held from before an edit
}

// needsValue reports that a passing tombstone cannot answer a program: it has no value, and makes no call.
func needsValue(program *expression.Program) bool {
	return program != nil && (program.UsesValue() || program.UsesReply())
}

// meetConditions runs the filter and require steps that a passing tombstone can answer.
func (p *Processor) meetConditions(tx *Tx) error {
	for ; tx.step < len(p.rules.Steps); tx.step++ {
		step := &p.rules.Steps[tx.step]
		if condition := step.Effects().Condition; condition == nil || needsValue(condition) || needsValue(step.When) {
			continue
		}
		applies, err := holds(step.When, tx)
		if err == nil && applies {
			err = tx.run(context.Background())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addPassingTombstone deletes the key's row wherever the sink may have written it.
func (p *Processor) addPassingTombstone(tx *Tx, s sink) error {
	if !needsValue(s.When) {
		if wanted, err := holds(s.When, tx); !wanted {
			return err
		}
	}
	plain := Sink{Topic: s.Topic, Key: s.Key}
	if needsValue(s.Key) && p.rules.Key != nil && s.Key.Canonical() == p.rules.Key.Canonical() {
		plain.Key = nil
	}
	if needsValue(plain.Key) {
		return Reject(fmt.Errorf("a tombstone has no value to find the key %s in, so it cannot delete its row: "+
			"make that key from `key` or `state`, or give the sink `tombstones: drop`", s.Key.Source()))
	}
	plain.Headers = slices.DeleteFunc(slices.Clone(s.Headers), func(h SinkHeader) bool { return needsValue(h.Value) })
	s.Sink = &plain
	return p.addOutput(tx, s)
}

var errTombstone = errors.New("the record is a tombstone (a null value): say what to do with those in source.tombstones: drop | pass | process")
