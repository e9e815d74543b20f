//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// A waiter does all of a run's waiting, so that no wait outlasts a failure.
type waiter struct {
	// ctx ends when something happens that no fault should cause, such as an instance's exit.
	ctx  context.Context
	fail context.CancelCauseFunc
}

// await tries check until it returns nil.
func (w waiter) await(what string, check func(context.Context) error) error {
	return w.awaitFor(patience, what, check)
}

func (w waiter) awaitFor(limit time.Duration, what string, check func(context.Context) error) error {
	for deadline := time.Now().Add(limit); ; w.sleep(250 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(w.ctx, 5*time.Second) // The broker that is asked may be frozen.
		err := check(ctx)
		cancel()
		if err == nil || w.ctx.Err() != nil {
			return context.Cause(w.ctx)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s: %w", limit, what, err)
		}
	}
}

func (w waiter) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-w.ctx.Done():
	}
}

// every calls do at this interval, until stop is called.
func (w waiter) every(interval time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-time.After(interval):
				do(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
