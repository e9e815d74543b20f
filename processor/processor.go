// Package processor is the API for Go handlers.
package processor

import (
	"context"

	"github.com/eosproc/eosproc/processor/core"
)

// MOVED: these aliases stand until the handler API has its own types.
type (
	Handler       = core.Handler
	Tx            = core.Tx
	State[T any]  = core.State[T]
	Output[T any] = core.Output[T]
)

var (
	Reject     = core.Reject
	Refuse     = core.Refuse
	Drop       = core.Drop
	RetryAfter = core.RetryAfter
	Postpone   = core.Postpone
)

func Handle[T any](name string, handle func(ctx context.Context, tx *Tx, in T) error) Handler {
	return core.Handle(name, handle)
}
func NewState[T any](name string) State[T]    { return core.NewState[T](name) }
func NewOutput[T any](topic string) Output[T] { return core.NewOutput[T](topic) }
