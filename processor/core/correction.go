package core

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
)

// revise makes e ready for the retry c, or leaves it alone and says why not. admitted says that the order
// rule has given e its turn, and inTurn that its key has not gone on without it.
func (p *Processor) revise(k *keyState, e *event, c *Command, admitted, inTurn bool) error {
	revised := *e
	if err := p.correct(k, &revised, admitted, c.Value); err != nil {
		return err
	}
	if admitted {
		if err := p.reviseCalls(k.key(), e, &revised, c); err != nil {
			return err
		}
	} else if c.NewKey != "" {
		return errors.New("no call was made for this record, so it needs no --new-key")
	}
	if err := c.CheckAge(p.rules.callsOf(&revised), inTurn, timeOf(p.now)); err != nil {
		return err
	}
	*e = revised
	return nil
}

// correct gives e an operator's value, if there is one. It must be the same key's, and an event that the
// order rule has admitted keeps its number or position: the rule will not look at it again.
func (p *Processor) correct(k *keyState, e *event, admitted bool, value []byte) error {
	if value == nil {
		if e.kind == oversize {
			return errors.New("the record was too large to keep: give a smaller value, or skip it")
		}
		return nil
	}
	corrected := *e
	if corrected.kind, corrected.Value = ordinary, value; !corrected.Fits(p.maxStored) {
		return errors.New(p.oversizeProblem())
	}
	var scope expression.Scope
	scope.Reset(&corrected.Record)
	err := p.checkKey(k, &scope)
	if err == nil && admitted {
		err = p.checkPlace(e, &scope)
	}
	if err != nil {
		return fmt.Errorf("the corrected record was not used: %w", err)
	}
	*e = corrected
	return nil
}

func (p *Processor) checkKey(k *keyState, scope *expression.Scope) error {
	if k == nil {
		return nil // it has no key to keep
	}
	if p.rules.NeedsJSON {
		if err := scope.Parse(); err != nil {
			return err
		}
	}
	// A key from elsewhere than the value cannot have changed.
	if program := p.rules.Key; program != nil && program.UsesValue() {
		key, err := p.rules.KeyOf(scope)
		if err != nil {
			return err
		}
		if !bytes.Equal(key, k.key()) {
			return fmt.Errorf("it belongs to the key %.100q", key)
		}
	}
	scope.Key = k.key()
	return nil
}

func (p *Processor) checkPlace(e *event, scope *expression.Scope) error {
	if e.kind == tombstone && !p.rules.InArrivalOrder() {
		return errors.New("a tombstone has no number or position for a value to take: skip it, and send the record to the source")
	}
	if sequence := p.rules.Order.Sequence; sequence != nil && e.number != noNumber {
		if n, err := sequence.Sequence(scope); err != nil || n != e.number {
			return fmt.Errorf("%s must stay %d", sequence.Source(), e.number)
		}
	}
	if latest := p.rules.Order.Latest; latest != nil {
		position, _ := latest.Position(scope)
		key := scope.Key
		scope.Reset(&e.Record)
		scope.Key = key
		if before, _ := latest.Position(scope); !bytes.Equal(position, before) {
			return fmt.Errorf("%s must stay as it was", latest.Source())
		}
	}
	return nil
}
