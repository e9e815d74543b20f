package workers

import (
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// longestRound is the most time between the watchdog's rounds, and so bounds how late an interrupt comes.
const longestRound = 250 * time.Millisecond

// watchdog cancels the jobs that an operator has interrupted, or that have run past their step's timeout. It makes
// its rounds only while the pool has workers.
//
// It counts a job's time from the round that first sees it, so a timeout comes up to two rounds late and never
// early. A deadline for each job would be exact, but its timer would cost more than a quick handler does.
type watchdog struct {
	interval time.Duration
	started  bool
}

func newWatchdog(steps []core.Step) watchdog {
	w := watchdog{interval: longestRound}
	for _, step := range steps {
		if step.Timeout > 0 {
			w.interval = min(w.interval, max(step.Timeout/20, time.Millisecond))
		}
	}
	return w
}

func (p *Pool) startWatchdog() {
	if !p.watchdog.started {
		p.watchdog.started = true
		time.AfterFunc(p.watchdog.interval, p.makeRound)
	}
}

func (p *Pool) makeRound() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchdog.started = false; len(p.active) == 0 || p.ctx.Err() != nil {
		return
	}
	now := time.Now()
	for w := range p.active {
		if w.slot != nil {
			p.inspect(w, now)
		}
	}
	p.startWatchdog()
}

func (p *Pool) inspect(w *worker, now time.Time) {
	if w.job.Interrupted() {
		w.cancel()
	}
	if w.seen.IsZero() {
		w.seen = now
	}
	if w.slot.timeout == 0 || now.Sub(w.seen) < w.slot.timeout {
		return
	}
	if w.ended == nil {
		w.cancel()
		w.ended = p.stragglers.add(w.job)
		p.finish(w.job.Overdue())
	}
	if p.stragglers.count(w.job.Step()) <= mostStragglers {
		p.freeSlot(w)
	}
}
