package txn

import (
	"context"
	"log/slog"
	"sync"

	"github.com/eosproc/eosproc/processor/core"
)

// workers runs a session's jobs, up to each step's concurrency at once.
//
// A worker that takes a job starts the next worker only if jobs remain and none is already starting. So
// quick jobs are all done by one or two goroutines, while jobs that wait soon have one each.
type workers struct {
	ctx    context.Context
	cancel context.CancelFunc
	signal chan struct{} // there may be finished jobs

	stragglers *stragglers
	log        *slog.Logger

	mu              sync.Mutex
	steps           []stepQueue
	active          map[*worker]bool
	finished, spare []core.Job
	halted          bool
}

// worker is one goroutine. Whenever mu is free, it is running job.
type worker struct {
	job core.Job
	end func() // set if the job has become a straggler
}

type stepQueue struct {
	jobs           []core.Job
	workers, limit int
	starting       bool
}

func newWorkers(ctx context.Context, steps []core.Step, stragglers *stragglers, log *slog.Logger) *workers {
	w := &workers{
		signal: make(chan struct{}, 1), stragglers: stragglers, log: log,
		steps: make([]stepQueue, len(steps)), active: map[*worker]bool{},
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	for i, step := range steps {
		w.steps[i].limit = step.Concurrency
	}
	return w
}

func (w *workers) submit(jobs []core.Job) {
	if len(jobs) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.halted {
		return
	}
	for _, job := range jobs {
		if ended := w.stragglers.find(job.Key()); ended != nil {
			go w.submitAfter(ended, job)
			continue
		}
		q := &w.steps[job.Step()]
		q.jobs = append(q.jobs, job)
		w.spread(q)
	}
}

// submitAfter waits for a straggler without taking a worker from the other keys.
func (w *workers) submitAfter(ended <-chan struct{}, job core.Job) {
	w.log.Warn("a key waits for its handler, which has not returned since the task last stopped; make it obey its context")
	select {
	case <-ended:
		w.submit([]core.Job{job})
	case <-w.ctx.Done():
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
	self := new(worker)
	w.active[self] = true
	for q.starting = false; len(q.jobs) > 0; {
		self.job, q.jobs = q.jobs[0], q.jobs[1:]
		w.spread(q)
		w.mu.Unlock()
		self.job.Run(w.ctx)
		w.mu.Lock()
		if w.finished = append(w.finished, self.job); len(w.finished) == 1 {
			signal(w.signal)
		}
	}
	if delete(w.active, self); self.end != nil {
		self.end()
	}
	if q.workers--; q.workers == 0 {
		signal(w.signal)
	}
}

// collect returns the jobs that have run. The slice is valid until the next call.
func (w *workers) collect() []core.Job {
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
	w.halted = true
	for i := range w.steps {
		w.steps[i].jobs = nil
		busy = busy || w.steps[i].workers > 0
	}
	return busy || len(w.finished) > 0
}

// abandon tells the running jobs to end, and does not wait for them.
func (w *workers) abandon() {
	w.halt()
	w.cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	for running := range w.active {
		running.end = w.stragglers.add(running.job.Key())
	}
}
