package txn

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/limits"
)

const (
	// failingAfter is how long a task may fail before that is trouble. A leader election is over sooner.
	failingAfter = 10 * time.Second
	// provenAfter is how long a task must run to show that an error which lasts is gone, since those come at once.
	provenAfter = 2 * time.Second
)

// health is how a task's sessions have ended lately. The task's goroutine notes each failure, and the stage's upkeep
// notes when the task has got over them. To get through the way in proves nothing, since most writes come after it.
type health struct {
	mu sync.Mutex
	// failingSince and runningSince are zero unless the task is so.
	failingSince, runningSince time.Time
	// stoppedBy is set while the task counts as stopped, which includes its tries.
	stoppedBy error
	pause     time.Duration
}

func (h *health) setPhase(phase Phase) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runningSince = (time.Time{}); phase == Running {
		h.runningSince = time.Now()
	}
}

func (h *health) stopCause() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stoppedBy
}

func (t *task) setPhase(phase Phase) {
	t.health.setPhase(phase)
	t.board.setPhase(phase)
}

// noteFailure takes an error that may pass. One with advice needs no time to become trouble.
func (t *task) noteFailure(cause error) {
	h := &t.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failingSince.IsZero() {
		h.failingSince = time.Now()
	}
	if fault.Explained(cause) || time.Since(h.failingSince) >= failingAfter {
		t.stage.Troubles.Raise(trouble.Trouble{
			Place: trouble.OfTask(trouble.TaskFailing, t.number), Since: h.failingSince, Summary: fmt.Sprintf("Task %d keeps failing: %v", t.number, cause),
		})
	}
}

// noteStop takes an error that stops the task, and returns how long to wait before the next try.
func (t *task) noteStop(cause error) (pause time.Duration) {
	h := &t.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stoppedBy == nil || h.stoppedBy.Error() != cause.Error() {
		t.log.Error("the task has stopped, and needs an operator", "error", cause)
	}
	h.stoppedBy, h.failingSince = cause, time.Time{}
	t.stage.Troubles.Clear(trouble.OfTask(trouble.TaskFailing, t.number))
	t.stage.Troubles.Raise(trouble.Trouble{Place: trouble.OfTask(trouble.TaskStopped, t.number), Summary: fmt.Sprintf("Task %d has stopped: %v", t.number, cause)})
	h.pause = longer(h.pause)
	return h.pause
}

// clearTroubles is also for a task that has ended, since its next owner will tell of them.
func (t *task) clearTroubles() {
	t.stage.Troubles.Clear(trouble.OfTask(trouble.TaskFailing, t.number))
	t.stage.Troubles.Clear(trouble.OfTask(trouble.TaskStopped, t.number))
}

// review clears the troubles of a task that has got over them. It reports whether the task has shown that no error
// stops the whole stage.
func (t *task) review() (proven bool) {
	h := &t.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runningSince.IsZero() || time.Since(h.runningSince) < provenAfter {
		return h.stoppedBy != nil || !t.hasPartition()
	}
	// A commit that will fail may take until its timeout.
	if h.failingSince.IsZero() || t.board.read().LastCommit.After(h.runningSince) || time.Since(h.runningSince) > limits.TransactionTimeout*3/2 {
		h.failingSince, h.stoppedBy, h.pause = time.Time{}, nil, 0
		t.clearTroubles()
	}
	return true
}

// stopIfNoTaskIsLeft stops a stage whose every task has stopped here. If another instance has some, this one keeps
// its own, or they would go from one instance to the next.
func (s *stage) stopIfNoTaskIsLeft() {
	stopped := slices.DeleteFunc(s.tasks.all(), func(t *task) bool { return t.health.stopCause() == nil })
	if len(stopped) < int(s.taskCount()) {
		return
	}
	first := max(slices.IndexFunc(stopped, func(t *task) bool { return fault.Of(t.health.stopCause()).ShowsOnce }), 0)
	s.stop(stopped[first].named(stopped[first].health.stopCause()))
}

// review is the part of the upkeep that ends troubles, keeps the stage's note true, and obeys a pause.
func (s *stage) review(ctx context.Context) {
	proven := s.tasks.joined.Load()
	for _, t := range s.tasks.all() {
		proven = t.review() && proven
	}
	if proven {
		s.recovered()
	}
	notes := s.readNotes(ctx)
	if s.mendNote(ctx, notes.Stop, proven); notes.Pause.Holds() {
		s.stop(errPaused)
	}
}

// mendNote clears a note only once after a start or a stop. If it was another instance's, that one writes it again.
func (s *stage) mendNote(ctx context.Context, note group.Stop, proven bool) {
	_, stopped := s.oldestStop()
	outdated := stopped && time.Since(note.Written) >= group.NoteInterval || !stopped && proven && !s.noteCleared && note.Kind != ""
	if outdated && !s.notesDenied {
		s.noteStop(ctx)
	}
	s.noteCleared = !stopped && (proven || s.noteCleared)
}
