// Package wait has the ways to wait that the packages of txn share.
package wait

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Sleep returns ctx's error if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WhileRetriable repeats a Kafka request for as long as the broker's error says that it may yet succeed.
func WhileRetriable(ctx context.Context, try func() error) error {
	return While(ctx, func(err error) bool { return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) }, try)
}

// While calls try again for as long as its error is one to repeat. If ctx ends first, it returns the last error.
func While(ctx context.Context, repeat func(error) bool, try func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if err := try(); !repeat(err) || Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// Signal wakes the goroutine that receives from it. Signals that nobody has received yet count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never waits.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Permits admits a fixed number of holders at a time. With one permit it is a lock whose wait can be given up.
type Permits chan struct{}

// Acquire returns ctx's error if ctx ends before a permit is free.
func (p Permits) Acquire(ctx context.Context) error {
	select {
	case p <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release gives a permit back.
func (p Permits) Release() { <-p }
