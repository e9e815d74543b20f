package txn

import (
	"context"
	"sync"

	"github.com/eosproc/eosproc/processor"
)

// workers runs a session's jobs, up to each step's concurrency at once.
//
// A worker that takes a job starts the next worker only if jobs remain and none is already starting. So
// quick jobs are all done by one or two goroutines, while jobs that wait soon have one each.
type workers struct {
	ctx    context.Context
	cancel context.CancelFunc
	signal chan struct{} // there may be finished jobs

	mu              sync.Mutex
	steps           []stepQueue
	finished, spare []processor.Job
}

type stepQueue struct {
	jobs           []processor.Job
	workers, limit int
	starting       bool
}

func newWorkers(ctx context.Context, steps []processor.Step) *workers {
	w := &workers{signal: make(chan struct{}, 1), steps: make([]stepQueue, len(steps))}
	w.ctx, w.cancel = context.WithCancel(ctx)
	for i, step := range steps {
		w.steps[i].limit = step.Concurrency
	}
	return w
}

func (w *workers) submit(jobs []processor.Job) {
	if len(jobs) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, job := range jobs {
		q := &w.steps[job.Step()]
		q.jobs = append(q.jobs, job)
		w.spread(q)
	}
}

func (w *workers) spread(q *stepQueue) {
	if len(q.jobs) > 0 && !q.starting && q.workers < q.limit {
		q.starting, q.workers = true, q.workers+1
		go w.work(q)
	}
}

func (w *workers) work(q *stepQueue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for q.starting = false; len(q.jobs) > 0; {
		job := q.jobs[0]
		q.jobs = q.jobs[1:]
		w.spread(q)
		w.mu.Unlock()
		job.Run(w.ctx)
		w.mu.Lock()
		if w.finished = append(w.finished, job); len(w.finished) == 1 {
			w.wake()
		}
	}
	if q.workers--; q.workers == 0 {
		w.wake()
	}
}

func (w *workers) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// collect returns the jobs that have run. The slice is valid until the next call.
func (w *workers) collect() []processor.Job {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished, w.spare = w.spare[:0], w.finished
	return w.spare
}

// halt drops the jobs that have not begun, which stay in the stash, and reports whether any job is still
// running or uncollected.
func (w *workers) halt() (busy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.steps {
		w.steps[i].jobs = nil
		busy = busy || w.steps[i].workers > 0
	}
	return busy || len(w.finished) > 0
}
