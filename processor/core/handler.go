package core

import (
	"bytes"
	"cmp"
	"context"
	stdjson "encoding/json"
	"fmt"

	"github.com/segmentio/encoding/json"
)

// Handler is a Go function that a topology runs with the step `handler: NAME`.
//
// It may wait: a task runs it for many keys at once, but for one key's records strictly in turn. Its
// context ends when the task stops. An error undoes what it set and emitted, and retries its key alone.
// Its own I/O happens at least once, so give a service Tx.IdempotencyKey.
type Handler struct {
	Name string
	Run  func(ctx context.Context, tx *Tx) error
}

// Handle makes a Handler that gets the record's value decoded from JSON, by the rules of encoding/json.
// A value that does not decode into T is dead-lettered. With T of []byte the value comes as it is, and
// must not be modified. Under `tombstones: process` a null value is the zero T, so let T be a pointer.
func Handle[T any](name string, handle func(ctx context.Context, tx *Tx, in T) error) Handler {
	return Handler{Name: name, Run: func(ctx context.Context, tx *Tx) error {
		var in T
		if raw, ok := any(&in).(*[]byte); ok {
			*raw = tx.Value()
		} else if err := decodeValue(tx, &in); err != nil {
			return err
		}
		return handle(ctx, tx, in)
	}}
}

func decodeValue(tx *Tx, into any) error {
	if tx.Value() == nil && tx.processor.rules.Tombstones == ProcessTombstones {
		return nil
	}
	if tx.Value() == nil {
		return &verdict{reason: Unreadable, cause: errTombstone}
	}
	if err := tx.scope.Parse(); err != nil {
		return &verdict{reason: Unreadable, cause: err}
	}
	if err := decode(bytes.TrimPrefix(tx.Value(), []byte("\ufeff")), into); err != nil {
		return Reject(fmt.Errorf("the value does not fit the handler's type: %w", err))
	}
	return nil
}

// decode reads valid JSON. A number in an interface value becomes a json.Number, and so stays exact.
func decode(text []byte, into any) error {
	_, err := json.Parse(text, into, json.UseNumber)
	if err == nil {
		return nil
	}
	// The fast decoder's errors quote whatever follows the faulty part, so the standard one explains.
	standard := stdjson.NewDecoder(bytes.NewReader(text))
	standard.UseNumber()
	return cmp.Or(standard.Decode(into), err)
}

func encode(dst []byte, value any) ([]byte, error) { return json.Append(dst, value, json.SortMapKeys) }

// State is a typed field of each key's state, stored as JSON. Expressions see it as state.NAME.
type State[T any] struct{ name string }

// NewState names a field of the state. It holds no data, so one value serves all keys and goroutines.
func NewState[T any](name string) State[T] { return State[T]{name} }

// Get returns the field for the record's key: its first value from the topology, or else T's zero value,
// until it is set. If what is stored does not fit T, the record is rejected whatever the handler returns.
func (s State[T]) Get(tx *Tx) T {
	value, _ := s.Lookup(tx)
	return value
}

// Lookup is Get, and also reports whether the field has a value.
func (s State[T]) Lookup(tx *Tx) (value T, found bool) {
	stored := tx.StateJSON(s.name)
	if stored == nil {
		return value, false
	}
	if err := decode(stored, &value); err != nil {
		tx.fail(Reject(fmt.Errorf("state.%s does not fit the handler's type: %w", s.name, err)))
	}
	return value, true
}

// Set changes the field for the record's key.
func (s State[T]) Set(tx *Tx, value T) {
	encoded, err := encode(tx.scratch[:0], value)
	if err != nil {
		tx.fail(Reject(fmt.Errorf("state.%s: %w", s.name, err)))
		return
	}
	tx.scratch = encoded
	tx.SetStateJSON(s.name, encoded)
}

// Delete takes the field back to its first value.
func (s State[T]) Delete(tx *Tx) { tx.SetStateJSON(s.name, nil) }

// Output is a typed sink, written as JSON.
type Output[T any] struct{ topic string }

// NewOutput names a topic among the stage's sinks.
func NewOutput[T any](topic string) Output[T] { return Output[T]{topic} }

// Emit writes value under key, as Tx.Emit does.
func (o Output[T]) Emit(tx *Tx, key string, value T) {
	encoded, err := encode(tx.scratch[:0], value)
	if err != nil {
		tx.fail(Reject(fmt.Errorf("output to %s: %w", o.topic, err)))
		return
	}
	tx.scratch = encoded
	tx.Emit(o.topic, key, bytes.Clone(encoded))
}
