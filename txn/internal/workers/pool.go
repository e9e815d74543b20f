// Package workers runs the steps that may wait, such as calls and handlers, off a task's own goroutine.
//
// Read pool.go first. watchdog.go ends the jobs that take too long, stragglers.go keeps track of those that do not
// end even then, and trouble.go tells the operator.
package workers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// Pool runs one session's jobs, up to each step's concurrency at once.
//
//	running --Halt--> halted --Abandon--> abandoned
//
// A halted pool starts no further job. An abandoned one has also cancelled the jobs that still run, and has
// handed their keys to Stragglers. A job that is dropped loses nothing: its record is in the stash, so the
// task's next session runs it again.
//
// A worker that takes a job starts the next worker only if jobs remain and none is already starting. So quick
// jobs are all done by one or two goroutines, while jobs that wait soon have one each. A goroutine for every job
// would cost more than a quick handler does.
type Pool struct {
	// Progress is signalled when there may be jobs to collect, or when a step's last worker has ended.
	Progress wait.Signal

	ctx        context.Context
	cancel     context.CancelFunc
	stragglers *Stragglers

	mu sync.Mutex
	// queues is by step.
	queues []queue
	active map[*worker]bool
	// spare holds workers for reuse, whose contexts have not ended.
	spare []*worker
	// finished and collected are swapped, so that Collect allocates nothing.
	finished, collected []core.Job
	watchdog            watchdog
	halted              bool
}

// worker is one goroutine. Whenever the pool's mutex is free, an active one is running job. All its jobs share
// one context, so a worker ends with the job for which that is cancelled.
type worker struct {
	ctx    context.Context
	cancel context.CancelFunc
	job    core.Job
	// slot is the queue in which the worker counts, or nil if it has given its slot up.
	slot *queue
	// seen is when the watchdog first saw the job running.
	seen time.Time
	// ended is set if the job has become a straggler.
	ended func()
}

// NewPool returns a running pool, whose jobs are cancelled when ctx ends.
func NewPool(ctx context.Context, steps []core.Step, stragglers *Stragglers) *Pool {
	p := &Pool{
		Progress: wait.NewSignal(), stragglers: stragglers, queues: make([]queue, len(steps)), active: map[*worker]bool{},
		watchdog: newWatchdog(steps),
	}
	p.ctx, p.cancel = context.WithCancel(ctx)
	for i, step := range steps {
		p.queues[i] = queue{slots: step.Concurrency, timeout: step.Timeout}
	}
	return p
}

// stragglerPause is how often a key looks whether its straggler has ended.
const stragglerPause = time.Second

var errStraggler = errors.New("a step that was running for this key when its task last stopped has not returned yet")

// Submit queues jobs, and does not keep the slice.
func (p *Pool) Submit(jobs ...core.Job) {
	if len(jobs) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.halted {
		return
	}
	for _, job := range jobs {
		if p.stragglers.has(job.Key()) {
			job.Postpone(errStraggler, stragglerPause)
			p.finish(job)
			continue
		}
		q := &p.queues[job.Step()]
		q.add(job)
		p.addWorker(q)
	}
}

func (p *Pool) addWorker(q *queue) {
	if q.hasWork() && !q.starting && q.workers < q.slots {
		q.starting, q.workers = true, q.workers+1
		go p.work(q)
	}
}

func (p *Pool) work(q *queue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self := p.hire(q)
	defer p.dismiss(self)
	for q.starting = false; q.hasWork(); {
		self.job, self.seen = q.take(), time.Time{}
		p.addWorker(q)
		p.mu.Unlock()
		self.job.Run(self.ctx)
		p.mu.Lock()
		if p.finish(self.job); self.ctx.Err() != nil {
			return
		}
		q.done(self.job)
		self.job = core.Job{}
	}
}

func (p *Pool) hire(q *queue) (w *worker) {
	if last := len(p.spare) - 1; last >= 0 {
		w, p.spare = p.spare[last], p.spare[:last]
	} else {
		w = new(worker)
		w.ctx, w.cancel = context.WithCancel(p.ctx)
	}
	w.slot, p.active[w] = q, true
	p.startWatchdog()
	return w
}

func (p *Pool) dismiss(w *worker) {
	if delete(p.active, w); w.ended != nil {
		w.ended()
	}
	if p.freeSlot(w); w.ctx.Err() == nil {
		p.spare = append(p.spare, w)
	}
}

// freeSlot lets another worker take w's place, even if w is still running its job.
func (p *Pool) freeSlot(w *worker) {
	q := w.slot
	if q == nil {
		return
	}
	q.done(w.job)
	if w.slot, q.workers = nil, q.workers-1; p.ctx.Err() == nil {
		p.addWorker(q)
	}
	if q.workers == 0 {
		p.Progress.Send()
	}
}

func (p *Pool) finish(job core.Job) {
	if p.finished = append(p.finished, job); len(p.finished) == 1 {
		p.Progress.Send()
	}
}

// Collect returns the jobs that have run, and the notices of those that have become overdue. The slice is valid
// until the next call.
func (p *Pool) Collect() []core.Job {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished, p.collected = p.collected[:0], p.finished
	return p.collected
}

// Halt drops the jobs that have not begun, and reports whether any job is still running or uncollected.
func (p *Pool) Halt() (busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.halted = true
	for i := range p.queues {
		p.queues[i].first, p.queues[i].retries = nil, nil
		busy = busy || p.queues[i].workers > 0
	}
	return busy || len(p.finished) > 0
}

// Abandon tells the running jobs to end, and does not wait for them.
func (p *Pool) Abandon() {
	p.Halt()
	p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	for running := range p.active {
		if running.ended == nil {
			running.ended = p.stragglers.add(running.job)
		}
	}
}
