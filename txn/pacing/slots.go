package pacing

import (
	"cmp"
	"sync"
	"time"
)

const (
	// narrowestSlot spaces the process's small commits: each costs the broker most of a millisecond.
	narrowestSlot = 2 * time.Millisecond
	// widestSlot bounds how far a broker that queues its requests spreads them.
	widestSlot = 3 * narrowestSlot

	// MarkerTime lets a transaction's markers be written. A broker that meets the next transaction
	// before that sleeps for 20 ms.
	MarkerTime = time.Millisecond
	// longestRest bounds a task's pause after a slow commit.
	longestRest = 100 * time.Millisecond
)

// Slots hands a process's tasks the times for the commits of `commit_interval: auto`, one task after another.
// To commit flat out, or all at once, would keep the broker so busy that every commit took longer.
// Any goroutine may use it, and the zero Slots is ready.
type Slots struct {
	mu sync.Mutex
	// free is the first slot that no task has.
	free time.Time
	// A commit takes fastest when nothing is in its way. queued is the average of what commits take beyond that.
	fastest, queued time.Duration
}

// observe learns from a task's last commit, and from the quicker of its last two.
func (s *Slots) observe(last, usual time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fastest = min(last, cmp.Or(s.fastest+s.fastest/256, last)) // It creeps up, in case the brokers have moved away.
	s.queued += (max(usual-s.fastest, 0) - s.queued) / 32
}

// take returns the first free slot, which may lie in the past.
func (s *Slots) take(now time.Time) (slot time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot, s.free = s.free, later(s.free, now).Add(min(narrowestSlot+s.queued/8, widestSlot))
	return slot
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
