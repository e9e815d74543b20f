// Package processor is the API for handlers: Go functions that a topology runs as steps.
//
// Make one with Handle, and pass it to cli.Main or eosproc.Load. It gets a Tx, through which it reads the record,
// keeps State and writes an Output. It decides the record's fate by returning nil, a plain error, or one from Reject,
// Refuse, Drop, RetryAfter or Postpone. Package processortest runs handlers without a broker.
//
// The other packages below this one are the engine. They are not an API, and may change in any release.
package processor

import (
	"bytes"
	"context"
	"fmt"
)

// Handler is a Go function that a topology runs with the step `handler: NAME`.
//
// It may wait. A task runs it for many keys at once, but for one key's records strictly one after another. Its
// context ends at the step's timeout, when an operator interrupts it, or when the task stops. An error or a timeout
// undoes what it set and emitted, and retries its key alone. Its own I/O happens at least once, so give a service
// Tx.IdempotencyKey.
type Handler struct {
	Name string
	Run  func(ctx context.Context, tx *Tx) error
}

// Handle makes a Handler that gets the record's value decoded from JSON, by the rules of encoding/json. A value that
// does not decode into T becomes a dead letter. If T is []byte, the value comes as it is, and must not be modified.
// Under `tombstones: process` a null value is the zero T, so let T be a pointer.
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
	if err := tx.handle().CheckJSON(); err != nil || tx.Value() == nil {
		return err
	}
	if err := decode(bytes.TrimPrefix(tx.Value(), []byte("\ufeff")), into); err != nil {
		return Reject(fmt.Errorf("the value does not fit the handler's type: %w", err))
	}
	return nil
}
