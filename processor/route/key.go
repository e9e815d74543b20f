// Package route finds a record's key, and the task that holds that key's state: its home. A record that was read
// by another task is a stray, and travels to its home through the stage's inbox topic.
//
// Read key.go first. The other files handle two special cases: tombstones, which have no value to find a key in
// (aliases.go), and keys that format 1 stored under another spelling (spellings.go).
package route

import (
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/timers"
)

// Routing holds a stage's settings for keys.
type Routing struct {
	// Key is the stage's `key`. It is nil if the Kafka key is the key.
	Key *expression.Program
	// Partitioner is the hash that decides a key's home.
	Partitioner partition.Hash
	Tombstones  Tombstones
	// Spellings is nil unless the stage has keys from format 1.
	Spellings *Spellings
}

// Tombstones says what happens to a record with a null value. If it is empty, such a record is unreadable,
// unless it has a number or a position. Then it is an ordinary record.
type Tombstones string

const (
	// DropTombstones drops a tombstone that has no number or position.
	DropTombstones Tombstones = "drop"
	// PassTombstones sends a tombstone to the sinks, if it meets the conditions that do not read the value.
	PassTombstones Tombstones = "pass"
	// ProcessTombstones runs every step and sink on a tombstone.
	ProcessTombstones Tombstones = "process"
)

// Admitted reports that a tombstone takes a turn even if it has no number or position.
func (t Tombstones) Admitted() bool { return t == PassTombstones || t == ProcessTombstones }

// ErrTombstone is the problem of a tombstone that the stage has no setting for.
var ErrTombstone = errors.New("the record is a tombstone (a null value): say what to do with those in source.tombstones: drop | pass | process")

var errNoKafkaKey = errors.New("the record has no Kafka key: give it one, or name a field with the stage's `key`")

// KeyIsInValue reports that the stage's key is read from the record's value.
func (r *Routing) KeyIsInValue() bool { return r.Key.Reads().Value.Any() }

// KeyOf returns the stage's key of the record in scope. It knows no aliases.
func (r *Routing) KeyOf(scope *expression.Scope) ([]byte, error) {
	switch {
	case r.Key != nil && (scope.Record.Value != nil || !r.mayNeedAliases()):
		return r.evaluateKey(scope)
	case scope.Record.Key == nil:
		return nil, errNoKafkaKey
	case r.Key != nil:
		return r.impliedKey(scope.Record), nil
	}
	return scope.Record.Key, nil
}

func (r *Routing) evaluateKey(scope *expression.Scope) ([]byte, error) {
	key, err := r.Key.Name(scope)
	switch {
	case err != nil:
		return nil, fmt.Errorf("key %s: %w", r.Key.Source(), err)
	case len(key) == 0: // Otherwise unrelated records would share one key's order and state.
		return nil, fmt.Errorf("the record has no key: %s is missing, null or empty", r.Key.Source())
	case r.Spellings != nil:
		return r.Spellings.Keys(key, r.Key.GivesText(scope))[0], nil
	}
	return key, nil
}

// Router finds the keys of one task's records.
type Router struct {
	routing *Routing
	// aliases is nil in a stage that cannot need any.
	aliases *aliases
}

// NewRouter starts the timer that expires aliases, if the stage may need any.
func NewRouter(r *Routing, b *batch.Batch, schedule *timers.Schedule) *Router {
	router := &Router{routing: r}
	if r.mayNeedAliases() {
		router.aliases = newAliases(r, b, schedule)
	}
	return router
}

// KeyOf returns the key of a record from a source.
func (r *Router) KeyOf(in *batch.Input) ([]byte, error) {
	key, err := r.routing.KeyOf(&in.Scope)
	switch {
	case err != nil && in.Value == nil && in.Kind != stored.Tombstone && r.routing.KeyIsInValue():
		return nil, ErrTombstone
	case len(key) > stored.MaxKeyBytes:
		return nil, fmt.Errorf("the key has %d bytes, and the limit is %d", len(key), stored.MaxKeyBytes)
	case r.aliases != nil && err == nil:
		return r.aliases.follow(&in.Record, key)
	}
	return key, err
}
