package processor

import (
	"bytes"
	"fmt"
)

// State is a typed field of each key's state, stored as JSON. Expressions see it as state.NAME.
type State[T any] struct{ name string }

// NewState names a field of the state. The result holds no data, so one serves all keys and goroutines.
func NewState[T any](name string) State[T] { return State[T]{name} }

// Get returns the field for the record's key. Until it is set, that is its first value from the topology, or else
// T's zero value. If what is stored does not fit T, the record is rejected, whatever the handler returns.
func (s State[T]) Get(tx *Tx) T {
	value, _ := s.Lookup(tx)
	return value
}

// Lookup is Get, and also reports whether the field has a value.
func (s State[T]) Lookup(tx *Tx) (value T, found bool) {
	stored := tx.turn().StateJSON(s.name)
	if stored == nil {
		return value, false
	}
	if err := decode(stored, &value); err != nil {
		tx.handle().Fail(Reject(fmt.Errorf("state.%s does not fit the handler's type: %w", s.name, err)))
	}
	return value, true
}

// Set changes the field for the record's key.
func (s State[T]) Set(tx *Tx, value T) {
	if encoded, err := encode(tx, value); err != nil {
		tx.handle().Fail(Reject(fmt.Errorf("state.%s: %w", s.name, err)))
	} else {
		tx.turn().SetStateJSON(s.name, encoded)
	}
}

// Delete takes the field back to its first value.
func (s State[T]) Delete(tx *Tx) { tx.turn().SetStateJSON(s.name, nil) }

// Output is a typed sink, written as JSON.
type Output[T any] struct{ topic string }

// NewOutput names a topic among the stage's sinks.
func NewOutput[T any](topic string) Output[T] { return Output[T]{topic} }

// Emit writes value under key, as Tx.Emit does.
func (o Output[T]) Emit(tx *Tx, key string, value T) {
	if encoded, err := encode(tx, value); err != nil {
		tx.handle().Fail(Reject(fmt.Errorf("output to %s: %w", o.topic, err)))
	} else {
		tx.Emit(o.topic, key, bytes.Clone(encoded))
	}
}
