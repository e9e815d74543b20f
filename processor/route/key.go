// Package route finds a record's key, and the task that holds that key's state: its home. A record that was read
// by another task is a stray, and travels to its home through the stage's inbox topic.
//
// Read key.go first. The other files handle two special cases: tombstones, which have no value to find a key in
// (aliases.go), and keys that format 1 stored under another spelling (spellings.go).
package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/timers"
)

// Routing holds a stage's settings for keys.
type Routing struct {
	// Key is the stage's `key`. It is nil if the Kafka key is the key.
	Key *expression.Program
	// Sources holds the topics that have a key or a format of their own.
	Sources decode.Sources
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
var ErrTombstone = errors.New("the record is a tombstone (a null value), and the stage does not say what to do with those: set source.tombstones to drop, pass or process")

var errNoKafkaKey = errors.New("the record has no Kafka key: have its producer set one, or set the stage's `key` to a field of the value")

// KeyFor returns the expression for the key of a topic's records, or nil if that is their Kafka key.
func (r *Routing) KeyFor(topic string) *expression.Program {
	if len(r.Sources) == 0 {
		return r.Key
	}
	return cmp.Or(r.Sources[topic].Key, r.Key)
}

// KeyIsInValue reports that the key of a topic's records is read from their value.
func (r *Routing) KeyIsInValue(topic string) bool { return r.KeyFor(topic).Reads().Value.Any() }

// KeyOf returns the stage's key of the record in scope. It knows no aliases.
func (r *Routing) KeyOf(scope *expression.Scope) ([]byte, error) {
	of := scope.Record
	switch program := r.KeyFor(of.Topic); {
	case program != nil && (of.Value != nil || !r.mayNeedAliases(of.Topic)):
		return r.evaluateKey(program, scope)
	case of.Key == nil:
		return nil, errNoKafkaKey
	case program != nil:
		return r.impliedKey(of), nil
	}
	return of.Key, nil
}

func (r *Routing) evaluateKey(program *expression.Program, scope *expression.Scope) ([]byte, error) {
	key, err := program.Name(scope)
	switch {
	case err != nil:
		return nil, fmt.Errorf("key %s: %w", program.Source(), err)
	case len(key) == 0: // Otherwise unrelated records would share one key's order and state.
		return nil, fmt.Errorf("the record has no key: %s is missing, null or empty", program.Source())
	case r.Spellings != nil:
		return r.Spellings.Keys(key, program.GivesText(scope))[0], nil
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
	if r.mayNeedAliases("") || slices.ContainsFunc(slices.Collect(maps.Keys(r.Sources)), r.mayNeedAliases) {
		router.aliases = newAliases(r, b, schedule)
	}
	return router
}

// KeyOf returns the key of a record from a source.
func (r *Router) KeyOf(in *batch.Input) ([]byte, error) {
	if problem := in.Undecodable(); problem != "" && r.routing.KeyIsInValue(in.Topic) {
		return nil, errors.New(problem)
	}
	key, err := r.routing.KeyOf(&in.Scope)
	switch {
	case err != nil && in.Value == nil && in.Kind != stored.Tombstone && r.routing.KeyIsInValue(in.Topic):
		return nil, ErrTombstone
	case len(key) > stored.MaxKeyBytes:
		return nil, fmt.Errorf("the key has %d bytes, and the limit is %d", len(key), stored.MaxKeyBytes)
	case r.aliases != nil && err == nil && r.routing.KeyIsInValue(in.Topic):
		return r.aliases.follow(&in.Record, key)
	}
	return key, err
}
