package core

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// A handler that asks for its idempotency key is a call. Its request is the value and state that it was
// given, and its reply is what it set and emitted.

// attempted is what a Tx keeps of the call that is running.
type attempted struct {
	earlier []call // the record's notes before this attempt

	// What a handler was given, and the key that it got.
	value   []byte
	state   record.State
	outputs int
	key     string
}

func (a *attempted) request() []byte {
	return append(record.AppendBytes(nil, a.value), a.state...)
}

// IdempotencyKey names this step's effect for this event, for a service that must act only once: 32 hex
// digits that are the same on every retry, duplicate, replay and reset. Use it for one effect.
//
// The key changes only after the handler has returned Reject or Refuse, which say that the service did
// nothing, and is then given another value or state. Once the handler has returned nil, it does not run
// again for the same value and state when a later step fails: what it set and emitted is kept.
func (tx *Tx) IdempotencyKey() string {
	if a := &tx.attempted; a.key == "" {
		a.key = tx.BeginCall(a.request(), "")
	}
	return tx.attempted.key
}

func (tx *Tx) runHandler(ctx context.Context, step *Step) error {
	a := &tx.attempted
	*a = attempted{value: tx.in.Value, state: tx.scope.State, outputs: len(tx.outputs)}
	if tx.stateChanged { // and so in a buffer that the handler's changes will reuse
		a.state = bytes.Clone(a.state)
	}
	if c := tx.currentCall(); c.outcome == Succeeded && c.request == digestOf(a.request()) {
		return tx.redo(c.reply)
	}
	switch err := step.Run(ctx, tx); {
	case a.key == "" || tx.fault != nil:
		return err
	case err == nil:
		return tx.EndCall(Succeeded, tx.handlerReply(), nil)
	case verdictOf(err).reason == Rejected:
		return tx.EndCall(Declined, nil, err)
	default:
		return err
	}
}

// The first number of a handler's reply says which parts come before its outputs. These are stored.
const (
	replyHasValue = 1 << iota
	replyHasState
)

func (tx *Tx) handlerReply() []byte {
	a, value := &tx.attempted, tx.in.Value
	newValue := !bytes.Equal(value, a.value) || (value == nil) != (a.value == nil)
	newState := !bytes.Equal(tx.scope.State, a.state)
	reply := binary.AppendUvarint(nil, uint64(flagIf(newValue, replyHasValue)|flagIf(newState, replyHasState)))
	if newValue {
		reply = record.AppendBytes(reply, value)
	}
	if newState {
		reply = record.AppendBytes(reply, tx.scope.State)
	}
	for _, out := range tx.outputs[a.outputs:] {
		reply = record.AppendBytes(record.AppendBytes(record.AppendString(reply, out.Topic), out.Key), out.Value)
	}
	return reply
}

// redo sets and emits what a handler's reply holds.
func (tx *Tx) redo(reply []byte) error {
	r := record.NewReader(reply)
	parts := r.Uvarint()
	if parts&replyHasValue != 0 {
		tx.SetValue(r.Bytes())
	}
	if parts&replyHasState != 0 {
		tx.scope.State, tx.stateChanged = r.Bytes(), true
	}
	for r.More() {
		tx.Emit(string(r.Bytes()), string(r.Bytes()), r.Bytes())
	}
	return r.Err()
}
