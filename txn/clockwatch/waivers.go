package clockwatch

import (
	"context"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/link"
)

// waivers holds the journal.Waiver records that are in force, and finds out when each may end.
type waivers struct {
	generation int64
	until      journal.Waived
	// next is the journal offset to read next.
	next int64
	// caughtUp says of each waived input that this round has met whether every stage that reads it has caught up.
	caughtUp map[string]bool
}

// follow reads what the journal has gained. A part of it could hold a waiver without its end, so a read
// that fails changes nothing.
func (w *waivers) follow(ctx context.Context, stage *link.Stage, end int64) error {
	if end <= w.next {
		return nil
	}
	until, err := w.until.After(ctx, stage, w.next, end)
	if err != nil {
		return err
	}
	until = until.Since(w.generation)
	for input, since := range until {
		if !w.until[input].Equal(since) {
			stage.Log.Warn("an operator has told the clock not to wait for an input, until that has caught up", "input", input)
		}
	}
	w.until, w.next = until, end
	return nil
}

func (w *waivers) covers(input string) bool {
	_, isWaived := w.until[input]
	return isWaived
}

// apply returns how far an input has been read, or instead if the clock does not wait for it.
func (w *waivers) apply(read clock.Bound, input string, instead clock.Bound) clock.Bound {
	if !w.covers(input) {
		return read
	}
	if read.Time < w.until[input].UnixMilli() {
		w.caughtUp[input] = false
		return instead
	}
	if _, judged := w.caughtUp[input]; !judged {
		w.caughtUp[input] = true
	}
	return read
}

// takeCaughtUp returns the inputs that have caught up, by their waiver's time, and begins the next round.
func (w *waivers) takeCaughtUp() map[int64][]string {
	ending := map[int64][]string{}
	for input, caughtUp := range w.caughtUp {
		if at := w.until[input].UnixMilli(); caughtUp {
			ending[at] = append(ending[at], input)
		}
	}
	clear(w.caughtUp)
	return ending
}

// endCaughtUp ends the waivers of the inputs that have caught up. Other processes may do the same.
func (w *waivers) endCaughtUp(ctx context.Context, stage *link.Stage) error {
	for at, inputs := range w.takeCaughtUp() {
		end := journal.Waiver{Format: journal.Format, Inputs: inputs, Time: time.UnixMilli(at).UTC(), Ended: true}
		if err := journal.Append(ctx, stage, journal.WaiverKey, end); err != nil {
			return err
		}
		for _, input := range inputs {
			delete(w.until, input)
		}
		stage.Log.Info("the clock waits again for inputs that have caught up", "inputs", inputs)
	}
	return nil
}
