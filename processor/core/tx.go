package core

import (
	"bytes"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

// Tx is one attempt at one record. What the steps set and emit through it takes effect together, or
// not at all. It is valid until the handler returns, and is not safe for concurrent use.
type Tx struct {
	turn
	processor *Processor // only its rules and layout may be read off the task's goroutine
	scope     expression.Scope

	outputs []record.Record
	seen    []seenID
	scratch []byte
	states  [2]record.State // a change is written to the one that scope.State is not

	attempted attempted
}

// turn is the part of a Tx that starts from zero for each record.
type turn struct {
	in       event // its Value is the current one
	original []byte
	owner    *keyState
	step     int
	attempt  int
	turnAt   int64 // on the stage's clock
	result   error // of a job
	fault    error // from a method with no error result

	queued       bool // it is the head of its key's queue
	noted        bool // its calls have notes that the stash lacks
	stateChanged bool
	repeated     bool // Seen said yes
	undone       bool
}

func (p *Processor) newTx() *Tx {
	tx := &Tx{processor: p}
	tx.scope.Initial = p.rules.State
	return tx
}

func (tx *Tx) begin(r *record.Record, arrived int64) {
	tx.turn = turn{}
	tx.in.Record, tx.in.number, tx.in.arrived, tx.original = *r, noNumber, arrived, r.Value
	tx.outputs, tx.seen = tx.outputs[:0], tx.seen[:0]
	tx.scope.Reset(&tx.in.Record)
}

// resume begins the turn of a record that was stored.
func (tx *Tx) resume(e *event, key []byte) {
	tx.begin(&e.Record, e.arrived)
	tx.in = *e
	tx.in.reread = false
	// Outputs keep the key, so it must not be the working set's copy.
	if e.Key == nil || !bytes.Equal(key, e.Key) {
		tx.scope.Key = bytes.Clone(key)
	}
}

// release lets go of the record, whose bytes keep a whole fetch alive.
func (tx *Tx) release() {
	clear(tx.outputs[:cap(tx.outputs)])
	tx.attempted = attempted{}
	tx.begin(&record.Record{}, 0)
}

// undo forgets what the steps did.
func (tx *Tx) undo() {
	tx.SetValue(tx.original)
	tx.scope.State, tx.stateChanged, tx.undone = tx.owner.state, false, true
	tx.outputs, tx.seen = tx.outputs[:0], tx.seen[:0]
}

// run runs the current step. A panic fails the attempt, like an error.
func (tx *Tx) run(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, panicSite())
		}
	}()
	if step := tx.currentStep(); step.isHandler() {
		err = tx.runHandler(ctx, step)
	} else {
		err = step.Run(ctx, tx)
	}
	if tx.fault != nil {
		return tx.fault
	}
	return err
}

// panicSite is the stack below the panic call, since a dead letter has room for only a few frames.
func panicSite() []byte {
	stack := debug.Stack()
	if _, below, found := bytes.Cut(stack, []byte("\npanic(")); found {
		lines := bytes.SplitN(below, []byte("\n"), 3)
		return lines[len(lines)-1]
	}
	return stack
}

func (tx *Tx) fail(err error) {
	if tx.fault == nil {
		tx.fault = err
	}
}

// Key is the stage's key of the record.
func (tx *Tx) Key() string { return string(tx.scope.Key) }

// Value is the record's value, as earlier steps left it; nil for a tombstone. Do not modify it.
func (tx *Tx) Value() []byte { return tx.in.Value }

// SetValue replaces the value for later steps and the sinks. The Tx owns the bytes from now on.
func (tx *Tx) SetValue(value []byte) {
	tx.in.Value = value
	tx.scope.ValueChanged()
}

// Header returns the last header of a name, and whether there is one. Do not modify it.
func (tx *Tx) Header(name string) ([]byte, bool) {
	for _, h := range slices.Backward(tx.in.Headers) {
		if h.Key == name {
			return h.Value, true
		}
	}
	return nil, false
}

// Time is the record's Kafka timestamp.
func (tx *Tx) Time() time.Time { return time.UnixMilli(tx.in.Timestamp) }

// Origin is where the record was first read.
func (tx *Tx) Origin() (topic string, partition int32, offset int64) {
	return tx.in.Topic, tx.in.Partition, tx.in.Offset
}

// Number is the record's sequence number, if the stage has a sequence rule.
func (tx *Tx) Number() (int64, bool) { return tx.in.number, tx.in.number != noNumber }

// Attempt is 1 on the first attempt, 2 on the first retry, and so on.
func (tx *Tx) Attempt() int { return tx.attempt }

// Scope is what the stage's expressions see. It is for the built-in steps.
func (tx *Tx) Scope() *expression.Scope { return &tx.scope }

// StateJSON returns a field of the key's state or its first value, or nil. It is valid until the state
// is next set.
func (tx *Tx) StateJSON(name string) []byte {
	if value := tx.scope.State.Get(name); value != nil {
		return value
	}
	return tx.scope.Initial.Get(name)
}

// SetStateJSON sets a field of the key's state to a copy of valid JSON. Nil removes the field.
func (tx *Tx) SetStateJSON(name string, value []byte) {
	tx.states[0], tx.states[1] = tx.scope.State.With(tx.states[1][:0], name, value), tx.states[0]
	tx.scope.State, tx.stateChanged = tx.states[0], true
}

// Emit writes a record to one of the stage's sinks, whatever that sink's `when` says. The output has the
// input's timestamp and headers, less those that describe the old value. The Tx owns value from now on;
// nil is a tombstone. A topic that is no sink, or a value too large for it, dead-letters the record.
func (tx *Tx) Emit(topic, key string, value []byte) {
	sinks := tx.processor.sinks
	i := slices.IndexFunc(sinks, func(s sink) bool { return s.Topic == topic })
	if i < 0 {
		tx.fail(Reject(fmt.Errorf("%q is not a sink of this stage: list it under sinks, with `when: false` if only handlers write to it", topic)))
		return
	}
	keyBytes := []byte(key)
	tx.fail(tx.output(topic, sinks[i].topic, keyBytes, value, tx.headersFor(keyBytes, true)))
}
