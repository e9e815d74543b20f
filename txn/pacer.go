package txn

import (
	"cmp"
	"sync"
	"time"
)

const (
	// commitSlot spaces the process's small commits: each costs the broker most of a millisecond.
	commitSlot = 2 * time.Millisecond
	// widestSlot bounds how far a broker that queues its requests spreads them.
	widestSlot = 3 * commitSlot
	// markerTime lets a transaction's markers be written. A broker that meets the next transaction
	// before that sleeps 20 ms.
	markerTime  = time.Millisecond
	longestRest = 100 * time.Millisecond
	// freshPolls is how many polls bring a task up to date. The first gets only what the client fetched
	// just after the poll before it.
	freshPolls = 2
)

// pacer gives the process's tasks turns for the commits of `commit_interval: auto`. Committing flat out,
// or all at once, would keep the broker so busy that every commit took longer.
type pacer struct {
	mu   sync.Mutex
	free time.Time // the first slot that no task has
	// A commit takes fastest when nothing is in its way. What it takes beyond that is spent in queues.
	fastest, queued time.Duration
}

// pace is one task's part of the pacer.
type pace struct {
	next  time.Time     // the earliest start of a commit that is not full
	took  time.Duration // its last commit
	polls int           // that have returned since next
}

func (p *pace) polled(now time.Time) {
	if !now.Before(p.next) {
		p.polls++
	}
}

// due returns when a paced commit starts. It waits a little for the records that have gathered at the
// broker, which would otherwise miss a whole turn.
func (p *pace) due() time.Time {
	if p.polls < freshPolls {
		return p.next.Add(min(2*p.took, longestRest))
	}
	return p.next
}

func (p *pacer) committed(task *pace, interval time.Duration, start, end time.Time) {
	if interval > 0 {
		task.next = start.Add(interval)
		return
	}
	// One slow commit is only a pause of the broker, so it takes two to slow a task down.
	took := min(end.Sub(start), task.took)
	task.took, task.polls = end.Sub(start), 0
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fastest = min(task.took, cmp.Or(p.fastest+p.fastest/256, task.took)) // it creeps up, in case the brokers moved away
	p.queued += (max(took-p.fastest, 0) - p.queued) / 32
	rested := end.Add(min(max(took/2, markerTime), longestRest))
	if start.Before(task.next) { // a full batch went early: more slots for it would put everyone's ever further off
		task.next = later(task.next, rested)
		return
	}
	task.next = later(p.free, rested)
	p.free = later(p.free, end).Add(min(commitSlot+p.queued/8, widestSlot))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
