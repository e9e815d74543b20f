package core

import (
	"time"

	"github.com/eosproc/eosproc/internal/clock"
)

// A processor knows two times. The wall clock ends the waits between retries. The stage's clock ends
// deadlines: skip_gaps_after, forget_after and dedupe's for. Its caller moves it to a time only once every
// record that arrived before that time has been taken in.

// HasDeadlines reports whether anything in the stage times out by the stage's clock.
func (r *Rules) HasDeadlines() bool {
	return r.Order.SkipGapsAfter > 0 || r.Order.ForgetAfter > 0 || r.Steps.Any(func(e Effects) bool { return e.Remembers > 0 })
}

// KeepsTime reports whether the stage, or a later one, needs to know when its records arrived.
func (r *Rules) KeepsTime() bool { return r.HasDeadlines() || len(r.Feeds) > 0 }

// KeepsTime reports whether a task with this layout needs ReceiveAt and SetClock. Any other task takes the
// wall clock for both.
func (l *Layout) KeepsTime(rules *Rules) bool { return rules.KeepsTime() || len(l.Growths) > 0 }

// SetTime tells the processor the wall clock's time. It never goes back.
func (p *Processor) SetTime(now time.Time) {
	if p.now = max(p.now, now.UnixMilli()); !p.keepsTime {
		p.clock = p.now
	}
}

// SetClock moves the stage's clock, in epoch milliseconds. It never goes back.
func (p *Processor) SetClock(reached int64) { p.clock = max(p.clock, reached) }

// Clock reads the stage's clock.
func (p *Processor) Clock() int64 { return p.clock }

// Owes returns the earliest turn that a record may yet take with no further input and no operator, or
// clock.Never. A later stage's clock must not pass it. It is as of the last Flush.
func (p *Processor) Owes() int64 {
	if len(p.rules.Feeds) == 0 {
		return clock.Never
	}
	owes := p.earliestIn(&p.owed, spaceOwed)
	if patience := p.rules.Order.SkipGapsAfter.Milliseconds(); patience > 0 && p.totals.Waiting.Gap > 0 {
		owes = min(owes, p.firstStart(Gap)+patience)
	}
	return owes
}
