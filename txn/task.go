package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// errAgain ends a session that did nothing wrong, but whose settings are out of date.
var errAgain = errors.New("the task starts again")

// task is one partition's work while this process owns it: one session after another.
//
//	fencing -> restoring -> running -> (stopped)
//	   ^------- backing off <--- any error
//
// There is one way in, enter, and one way out: close the client and drop what is uncommitted. No error is
// handled in place, because after most of them the transaction's outcome is unknown. The changelog says
// what happened.
type task struct {
	stage  *stage
	number int32
	log    *slog.Logger

	stopping, aborted context.Context
	stop              context.CancelFunc // commit, then end
	abort             context.CancelFunc // give up a commit under way too
	done              chan struct{}

	changed chan struct{} // the stage has a new description of its topics
	marked  chan struct{} // there is something in told
	queries chan query
	started time.Time
	// roomy is set once the task has met a record that needs more than the usual Kafka batch.
	roomy            bool
	timestampRefused bool         // see restampsAfter
	inboxNext        atomic.Int64 // as committed

	mu      sync.Mutex
	status  TaskStatus
	backlog backlog
	told    notice
}

// query runs on a task's goroutine between two batches.
type query struct {
	read func(*core.Processor)
	done chan error
}

func startTask(ctx context.Context, s *stage, number int32) *task {
	t := &task{
		stage: s, number: number, log: s.log.With("task", number),
		done: make(chan struct{}), changed: make(chan struct{}, 1), queries: make(chan query),
		marked: make(chan struct{}, 1), started: time.Now(),
		status: TaskStatus{Stage: s.plan.Name, Task: number, Phase: Fencing}, backlog: backlog{},
	}
	t.stopping, t.stop = context.WithCancel(ctx)
	t.aborted, t.abort = context.WithCancel(context.Background())
	s.engine.memory.tasks.Add(1)
	go func() {
		defer close(t.done)
		defer s.engine.memory.tasks.Add(-1)
		defer t.abort()
		t.run()
		t.log.Info("task stopped")
	}()
	return t
}

func (t *task) run() {
	const leastBackoff, mostBackoff = 50 * time.Millisecond, 3 * time.Second
	for backoff := leastBackoff; t.stopping.Err() == nil; {
		began := time.Now()
		err := t.runSession()
		if err == nil || errors.Is(err, errAgain) || t.restampsAfter(err) || errors.Is(err, context.Canceled) && t.stopping.Err() != nil {
			continue
		}
		if explained, fatal := classify(err, t.stage.rules.ID); fatal {
			t.stage.engine.stop(t.stage.named(fmt.Errorf("task %d: %w", t.number, explained)))
			return
		}
		t.stage.metrics.restarts.Inc()
		if isFenced(err) {
			t.stage.metrics.fences.Inc()
		}
		if time.Since(began) > time.Minute {
			backoff = leastBackoff
		}
		t.setPhase(BackingOff)
		t.log.Warn("task dropped its uncommitted work, and will resume from its checkpoint", "error", err, "in", backoff)
		_ = sleep(t.stopping, backoff)
		backoff = min(2*backoff, mostBackoff)
	}
}

func (t *task) runSession() error {
	s := &session{task: t}
	defer s.close()
	if err := s.enter(t.stopping); err != nil {
		return err
	}
	return s.run()
}

func (t *task) notify() { signal(t.changed) }

// signal fills a channel that holds one value, unless it is full.
func signal(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}

func (t *task) update(change func(*TaskStatus)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.status)
}

func (t *task) setPhase(phase Phase) {
	t.update(func(s *TaskStatus) { s.Phase, s.RestoreLeft = phase, 0 })
}

func (t *task) snapshot() TaskStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.Lag = t.backlog.lag()
	status := t.status
	if status.Clock != nil {
		status.Clock = t.clockStatus(*status.Clock)
	}
	return status
}

// ErrNotRunning means that a task is another instance's, or is not running yet.
var ErrNotRunning = errors.New("the task is not running in this instance")

// Inspect calls read with a running task's processor, between two batches. It may see a batch that is
// still committing. read must only read, and quickly: the task waits for it.
func (e *Engine) Inspect(ctx context.Context, stage string, number int32, read func(*core.Processor)) error {
	for _, s := range e.stages {
		for _, t := range s.ownedTasks() {
			if s.plan.Name != stage || t.number != number || t.snapshot().Phase != Running {
				continue
			}
			q := query{read, make(chan error, 1)}
			select {
			case t.queries <- q:
				return <-q.done
			case <-t.done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return ErrNotRunning
}
