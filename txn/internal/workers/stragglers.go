package workers

import (
	"sync"
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// mostStragglers is how many of one step's stragglers may give up their slots. Any further one keeps its slot, so
// the goroutines that a step leaks are bounded by this and its concurrency.
const mostStragglers = 1000

// Stragglers are a stage's jobs that still run though their contexts have been cancelled, by a timeout or by the end
// of their session: a handler that ignores its context cannot be stopped. No other job may run for such a key. Any
// goroutine may use it, and the zero Stragglers has none.
type Stragglers struct {
	mu    sync.Mutex
	byKey map[string]straggler
	// counts is by step.
	counts map[int]int
}

type straggler struct {
	step      int
	cancelled time.Time
}

// add returns the function to call when the job has ended.
func (s *Stragglers) add(job core.Job) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey, s.counts = map[string]straggler{}, map[int]int{}
	}
	key, step := string(job.Key()), job.Step()
	s.byKey[key] = straggler{step, time.Now()}
	s.counts[step]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byKey, key)
		s.counts[step]--
	}
}

func (s *Stragglers) has(key []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, has := s.byKey[string(key)]
	return has
}

func (s *Stragglers) count(step int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[step]
}

// hung describes the stragglers of one step that were cancelled before some time.
type hung struct {
	count int
	// The first of them to be cancelled has key, and was cancelled at since.
	key   string
	since time.Time
}

func (s *Stragglers) cancelledBefore(step int, before time.Time) (h hung) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, job := range s.byKey {
		if job.step != step || !job.cancelled.Before(before) {
			continue
		}
		if h.count++; h.count == 1 || job.cancelled.Before(h.since) {
			h.key, h.since = key, job.cancelled
		}
	}
	return h
}
