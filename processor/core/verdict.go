package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
)

type action uint8

const (
	fail action = iota
	drop
	refuse
	postpone
)

// verdict is an error that says what to do with the record. Any other error means: retry.
type verdict struct {
	action action
	reason Reason // set when a retry cannot help
	wait   time.Duration
	cause  error
}

func (v *verdict) Error() string {
	if v.cause == nil {
		return "no cause given"
	}
	return v.cause.Error()
}

func (v *verdict) Unwrap() error { return v.cause }

var (
	dropped   = &verdict{action: drop, cause: errors.New("dropped")}
	retryable = &verdict{}
)

func verdictOf(err error) *verdict {
	if v, ok := errors.AsType[*verdict](err); ok {
		return v
	}
	return retryable
}

// Reject sends the record to the dead-letter topic without a retry, and parks its key.
func Reject(cause error) error { return &verdict{reason: Rejected, cause: cause} }

// Refuse is a business "no". The record goes to the step's `else` sink alone, changes no state, and its
// key goes on. In a step with no `else` it acts as Reject.
func Refuse(cause error) error { return &verdict{action: refuse, reason: Rejected, cause: cause} }

// Drop ends the record here, counted as filtered. What it has set and emitted so far takes effect.
func Drop() error { return dropped }

// RetryAfter fails this attempt like a plain error, and waits at least so long before the next.
func RetryAfter(cause error, wait time.Duration) error { return &verdict{wait: wait, cause: cause} }

// Postpone tries the record again after a wait, without using up an attempt.
// It is for failures that are not the record's fault.
func Postpone(cause error, wait time.Duration) error {
	return &verdict{action: postpone, wait: wait, cause: cause}
}

// BadExpression is the error for an expression that failed on a record.
func BadExpression(program *expression.Program, cause error) error {
	if errors.Is(cause, expression.ErrNotJSON) {
		return &verdict{reason: Unreadable, cause: cause}
	}
	return Reject(fmt.Errorf("%s: %w", program.Source(), cause))
}

// holds evaluates a condition. A missing one holds.
func holds(condition *expression.Program, tx *Tx) (bool, error) {
	if condition == nil {
		return true, nil
	}
	ok, err := condition.Bool(&tx.scope)
	if err != nil {
		return false, BadExpression(condition, err)
	}
	return ok, nil
}
