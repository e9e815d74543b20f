// Package workers runs the steps that may wait, such as calls and handlers, off a task's own goroutine.
package workers

import (
	"context"
	"log/slog"
	"sync"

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
	log        *slog.Logger

	mu sync.Mutex
	// queues is by step.
	queues []queue
	active map[*worker]bool
	// finished and collected are swapped, so that Collect allocates nothing.
	finished, collected []core.Job
	halted              bool
}

// worker is one goroutine. Whenever the pool's mutex is free, it is running job.
type worker struct {
	job core.Job
	// ended is set if the job has become a straggler.
	ended func()
}

type queue struct {
	jobs           []core.Job
	workers, limit int
	// starting is set from a worker's launch until it takes its first job.
	starting bool
}

// NewPool returns a running pool, whose jobs are cancelled when ctx ends.
func NewPool(ctx context.Context, steps []core.Step, stragglers *Stragglers, log *slog.Logger) *Pool {
	p := &Pool{Progress: wait.NewSignal(), stragglers: stragglers, log: log, queues: make([]queue, len(steps)), active: map[*worker]bool{}}
	p.ctx, p.cancel = context.WithCancel(ctx)
	for i, step := range steps {
		p.queues[i].limit = step.Concurrency
	}
	return p
}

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
		if ended := p.stragglers.find(job.Key()); ended != nil {
			go p.submitAfter(ended, job)
			continue
		}
		q := &p.queues[job.Step()]
		q.jobs = append(q.jobs, job)
		p.addWorker(q)
	}
}

// submitAfter waits for a straggler without taking a worker from the other keys.
func (p *Pool) submitAfter(ended <-chan struct{}, job core.Job) {
	p.log.Warn("a key waits for its handler, which has not returned since the task last stopped; make it obey its context")
	select {
	case <-ended:
		p.Submit(job)
	case <-p.ctx.Done():
	}
}

func (p *Pool) addWorker(q *queue) {
	if len(q.jobs) > 0 && !q.starting && q.workers < q.limit {
		q.starting, q.workers = true, q.workers+1
		go p.work(q)
	}
}

func (p *Pool) work(q *queue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self := new(worker)
	p.active[self] = true
	for q.starting = false; len(q.jobs) > 0; {
		self.job, q.jobs = q.jobs[0], q.jobs[1:]
		p.addWorker(q)
		p.mu.Unlock()
		self.job.Run(p.ctx)
		p.mu.Lock()
		if p.finished = append(p.finished, self.job); len(p.finished) == 1 {
			p.Progress.Send()
		}
	}
	if delete(p.active, self); self.ended != nil {
		self.ended()
	}
	if q.workers--; q.workers == 0 {
		p.Progress.Send()
	}
}

// Collect returns the jobs that have run. The slice is valid until the next call.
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
		p.queues[i].jobs = nil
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
		running.ended = p.stragglers.add(running.job.Key())
	}
}

// Stragglers are the keys of a stage whose steps still run though their pools were abandoned: a handler that
// ignores its context cannot be stopped. The task runs such a record again when it comes back, and must first
// let the old run end. Any goroutine may use it, and the zero Stragglers has none.
type Stragglers struct {
	mu sync.Mutex
	// ended is by key.
	ended map[string]chan struct{}
}

// add returns the function to call when the key's step has ended.
func (s *Stragglers) add(key []byte) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended == nil {
		s.ended = map[string]chan struct{}{}
	}
	name, ended := string(key), make(chan struct{})
	s.ended[name] = ended
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.ended, name)
		close(ended)
	}
}

// find returns a channel that is closed when the key's step has ended, or nil if it has none.
func (s *Stragglers) find(key []byte) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended[string(key)]
}
