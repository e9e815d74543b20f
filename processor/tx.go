package processor

import (
	"slices"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

// Tx is one attempt at one record. What the steps set and emit through it takes effect together, or not at all. It is
// valid until the handler returns, and is not safe for concurrent use.
type Tx turn.Handle

func (tx *Tx) handle() *turn.Handle { return (*turn.Handle)(tx) }
func (tx *Tx) turn() *turn.Tx       { return tx.handle().Tx() }

// Key is the record's key, as the stage's `key` gives it.
func (tx *Tx) Key() string { return string(tx.turn().Scope().Key) }

// Value is the record's value as earlier steps left it, or nil for a tombstone. Do not modify it.
func (tx *Tx) Value() []byte { return tx.turn().Value() }

// SetValue replaces the value for later steps and the sinks. The Tx owns the bytes from now on.
func (tx *Tx) SetValue(value []byte) { tx.turn().SetValue(value) }

// Header returns the last header with a name, and whether there is one. Do not modify it.
func (tx *Tx) Header(name string) ([]byte, bool) {
	for _, h := range slices.Backward(tx.turn().In.Headers) {
		if h.Key == name {
			return h.Value, true
		}
	}
	return nil, false
}

// Time is the record's Kafka timestamp.
func (tx *Tx) Time() time.Time { return time.UnixMilli(tx.turn().In.Timestamp) }

// Origin is where the record was first read.
func (tx *Tx) Origin() (topic string, partition int32, offset int64) {
	in := &tx.turn().In
	return in.Topic, in.Partition, in.Offset
}

// Number is the record's sequence number, if the stage has a sequence rule.
func (tx *Tx) Number() (int64, bool) {
	number := tx.turn().In.Number
	return number, number != stored.NoNumber
}

// Attempt is 1 on the first attempt, 2 on the first retry, and so on.
func (tx *Tx) Attempt() int { return tx.turn().Attempt }

// IdempotencyKey names this step's effect for this event, for a service that must act only once. It is 32 hex digits
// that are the same on every retry, duplicate, replay and reset. Use it for one effect.
//
// The key changes only after the handler has returned Reject or Refuse, which say that the service did nothing, and is
// then given another value or state. Once the handler has returned nil, it does not run again for the same value and
// state when a later step fails: what it set and emitted is kept.
func (tx *Tx) IdempotencyKey() string { return tx.handle().IdempotencyKey() }

// Emit writes a record to one of the stage's sinks, whatever that sink's `when` says. The output has the input's
// timestamp and headers, less those that describe the old value. The Tx owns value from now on, and nil is a
// tombstone. If the topic is not a sink, or the value is too large for it, the record becomes a dead letter.
func (tx *Tx) Emit(topic, key string, value []byte) { tx.handle().Emit(topic, []byte(key), value) }
