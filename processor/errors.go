package processor

import (
	"time"

	"github.com/eosproc/eosproc/processor/turn"
)

// Reject sends the record to the dead-letter topic without a retry, and parks its key.
func Reject(cause error) error { return turn.Reject(cause) }

// Refuse is a business "no". The record goes only to the step's `else` sink and changes no state, and its key goes on.
// In a step with no `else`, it acts as Reject.
func Refuse(cause error) error { return turn.Refuse(cause) }

// Drop ends the record here, counted as filtered. What it has set and emitted so far takes effect.
func Drop() error { return turn.Drop() }

// RetryAfter fails this attempt as a plain error does, and waits at least so long before the next.
func RetryAfter(cause error, wait time.Duration) error { return turn.RetryAfter(cause, wait) }

// Postpone tries the record again after a wait, without using up an attempt. It is for failures that are not the
// record's fault, such as an outage.
func Postpone(cause error, wait time.Duration) error { return turn.Postpone(cause, wait) }
