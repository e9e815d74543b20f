package txn

import (
	"sync"
	"time"
)

const (
	// commitSlot spaces the process's small commits: each costs the broker most of a millisecond.
	commitSlot = 2 * time.Millisecond
	// markerTime lets a transaction's markers be written. A broker that meets the next transaction
	// before that sleeps 20 ms.
	markerTime = 3 * time.Millisecond
	// fetchTime is how long before a paced commit a task fetches what has gathered for it.
	fetchTime = 5 * time.Millisecond
	// busyFor is how long after a commit a task counts as busy.
	busyFor = time.Second
)

// pacer shares the commits of `commit_interval: auto` among the process's busy tasks. Committing flat
// out would keep the broker so busy that every commit took longer.
type pacer struct {
	mu             sync.Mutex
	period         int64 // of length busyFor
	busy, previous int   // tasks that committed in this period and the one before
}

// pace is one task's part of the pacer.
type pace struct {
	period int64
	next   time.Time // the earliest start of a commit that is not full
}

func (p *pacer) committed(task *pace, interval time.Duration, start, end time.Time) {
	if interval > 0 {
		task.next = start.Add(interval)
		return
	}
	share := time.Duration(p.count(task, end)) * commitSlot
	rest := max(markerTime, min(end.Sub(start)/2, 100*time.Millisecond))
	task.next = end.Add(max(rest, share-end.Sub(start)))
}

func (p *pacer) count(task *pace, now time.Time) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if period := now.UnixNano() / int64(busyFor); period > p.period {
		if period > p.period+1 {
			p.busy = 0
		}
		p.period, p.previous, p.busy = period, p.busy, 0
	}
	if task.period != p.period {
		task.period = p.period
		p.busy++
	}
	return max(p.busy, p.previous)
}
