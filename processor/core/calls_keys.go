package core

import (
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

// Services store these keys, and a reset must arrive at the same ones, so the formulas never change.

// firstKey is a step's idempotency key for an event of key: a hash of the stage, the step, the key, and
// the event's number and identity, or its origin if it has no number.
func (r *Rules) firstKey(step string, key []byte, e *event) string {
	parts := record.AppendString(record.AppendString(make([]byte, 0, 512), r.ID), step)
	parts = binary.AppendVarint(record.AppendBytes(parts, r.keyInFormat1(key, e)), e.number)
	if e.number == noNumber {
		parts = binary.AppendVarint(binary.AppendVarint(record.AppendString(parts, e.Topic), int64(e.Partition)), e.Offset)
		parts = binary.AppendVarint(parts, e.Timestamp) // a recreated topic reuses its offsets
	} else if r.keysHoldIdentity(e) {
		parts = append(parts, r.identityInKeys(key, e)...)
	}
	return keyFrom(parts)
}

// keysHoldIdentity is false for a number that names its event alone. Under `repeats: drop` a repeat may
// differ in all but its number, but a key that is forgotten uses its numbers again for other events.
func (r *Rules) keysHoldIdentity(e *event) bool {
	return e.number != noNumber && (!r.Order.DropRepeats || r.Order.ForgetAfter > 0 && !e.format1)
}

// firstIdentity names the note whose reply is the identity that a corrected record had when it came. With it,
// a step that is added later gives the record the key that it will have if it is read again.
const firstIdentity = ""

func (r *Rules) identityInKeys(key []byte, e *event) []byte {
	if identity := e.callOf(firstIdentity).reply; identity != nil {
		return identity
	}
	var scope expression.Scope
	scope.Reset(&e.Record)
	program := r.identityProgram(&scope)
	if program == nil || program.Canonical() == "value" {
		return e.Value
	}
	scope.Key = r.keyInFormat1(key, e)
	evaluate := program.Name
	if e.format1 { // which took numbers and objects as the record spelled them
		evaluate = program.Text
	}
	identity, err := evaluate(&scope)
	if err != nil || identity == nil { // possible only after an operator's correction
		return e.Value
	}
	return identity
}

// OwnKey evaluates a call's `idempotency_key`. It is for the built-in steps.
func (tx *Tx) OwnKey(program *expression.Program) (string, error) {
	key, err := program.Name(&tx.scope) // refuses an absent part, with which unrelated records would share a key
	if err == nil && tx.in.format1 {
		key, err = program.Text(&tx.scope)
	}
	if err == nil && len(key) == 0 {
		err = errors.New("the result is null or empty")
	}
	if err != nil {
		return "", BadExpression(program, err)
	}
	return string(key), nil
}

// nextKey is the idempotency key that replaces old. It holds the record's value, so that a record that is
// corrected in another way after a reset gets another key, and not the key's state, which a crash may change.
// The value's spelling does not count, since an operator will hardly type the same bytes twice.
func nextKey(old string, value []byte) string {
	var scope expression.Scope
	scope.Reset(&record.Record{Value: value})
	return keyFrom(append(record.AppendString(nil, old), scope.RespelledValue()...))
}

func keyFrom(parts []byte) string {
	sum := digestOf(parts)
	return hex.EncodeToString(sum[:])
}
