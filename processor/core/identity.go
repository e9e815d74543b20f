package core

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/expression"
)

// identify sets the event's fingerprint and returns the digest that it is cut from. It refuses now what
// the steps could not read, so that a corrected record can still have its number.
func (p *Processor) identify(tx *Tx) (digest uint64, err error) {
	if p.rules.NeedsJSON && tx.in.Value != nil {
		if err := tx.scope.Parse(); err != nil {
			return 0, err
		}
	}
	if p.rules.Order.DropRepeats {
		return 0, nil
	}
	digest, err = p.rules.IdentityOf(&tx.scope)
	tx.in.print = fingerprintOf(digest)
	return digest, err
}

// identityProgram returns nil where the identity is the whole value.
func (r *Rules) identityProgram(scope *expression.Scope) *expression.Program {
	program := r.Order.Identity
	if program == nil || scope.Record.Value == nil && program.UsesValue() {
		return nil
	}
	return program
}

// IdentityOf returns a digest of the identity of the record in scope. It is the same for all spellings.
func (r *Rules) IdentityOf(scope *expression.Scope) (uint64, error) {
	program := r.identityProgram(scope)
	if program == nil || program.Canonical() == "value" { // an edit may go from one of these to the other
		return scope.ValueDigest(), nil
	}
	identity, err := program.Name(scope)
	if err == nil && identity == nil {
		err = expression.ErrMissing
	}
	if err != nil {
		return 0, fmt.Errorf("identity %s: %w", program.Source(), err)
	}
	return xxh3.Hash(identity), nil
}

// printInFormat1 is the fingerprint that format 1, which went by spelling, stored for the record in scope.
func (r *Rules) printInFormat1(scope *expression.Scope) fingerprint {
	identity := scope.Record.Value
	if program := r.identityProgram(scope); program != nil {
		identity, _ = program.Text(scope) // fails only for a record that format 1 would not have taken
	}
	return fingerprintOf(xxh3.Hash(identity))
}
