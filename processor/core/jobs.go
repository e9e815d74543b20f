package core

import (
	"context"

	"github.com/eosproc/eosproc/processor/turn"
)

// Job is a step that may wait, ready to run for one record. Its key does nothing else until the job is given back to
// Resume. Its record is in the stash, so a job that is never given back runs again after a restart.
type Job struct {
	attempt *attempt
	step    *Step
}

// Step is the index of the job's step in Rules.Steps.
func (j Job) Step() int { return j.attempt.step }

// Key is the key of the job's record. Do not modify it.
func (j Job) Key() []byte { return j.attempt.Scope().Key }

// Run runs the step, on any goroutine.
func (j Job) Run(ctx context.Context) {
	j.attempt.result = j.attempt.Run(ctx, j.step.Name, j.step.Runner)
}

// jobs counts a task's suspended attempts.
type jobs struct {
	// ready holds the jobs that the caller has not collected yet.
	ready []Job
	// open counts the jobs that have not been resumed, and limit bounds that count.
	open, limit int
	// spare holds finished attempts for reuse, with their buffers.
	spare []*attempt
}

// newJobs allows more jobs than can run at once, so that a worker finds its next one without waiting for the task.
func newJobs(rules *Rules) jobs {
	limit := 256
	for _, step := range rules.Steps {
		limit = max(limit, 2*step.Concurrency)
	}
	return jobs{limit: limit}
}

func (j *jobs) saturated() bool { return j.open >= j.limit }

func (t *turns) suspend(a *attempt, step *Step) {
	t.keepInQueue(a)
	a.Owner.Running, a.Concurrent = true, true
	t.jobs.ready = append(t.jobs.ready, Job{a, step})
	t.jobs.open++
	if a != t.next {
		return
	}
	if last := len(t.jobs.spare) - 1; last >= 0 {
		t.next, t.jobs.spare = t.jobs.spare[last], t.jobs.spare[:last]
	} else {
		t.next = &attempt{Tx: turn.NewTx(t.shared)}
	}
}

// resume goes on with an attempt whose job has run. The attempt may be suspended again at a later step.
func (t *turns) resume(a *attempt) {
	k := a.Owner
	t.jobs.open--
	t.batch.Budget.Wake(0)
	k.Running, a.Concurrent = false, false
	if a.result != nil {
		t.settle(a, a.result)
	} else {
		a.step++
		t.runSteps(a)
	}
	if !k.Running {
		a.Clear()
		t.jobs.spare = append(t.jobs.spare, a)
	}
}

// Jobs returns the jobs that were made since it was last called. The slice is valid until the processor is next used.
func (p *Processor) Jobs() []Job {
	ready := p.turns.jobs.ready
	p.turns.jobs.ready = ready[:0]
	return ready
}

// Resume goes on with the record of a job that has run.
func (p *Processor) Resume(j Job) {
	k := j.attempt.Owner
	if p.turns.resume(j.attempt); !k.Running {
		p.flow.advance(k)
	}
}

// OpenJobs is the number of jobs that have not been given back to Resume.
func (p *Processor) OpenJobs() int { return p.turns.jobs.open }

// Saturated reports that the task has as many open jobs as it may, and should take no input.
func (p *Processor) Saturated() bool { return p.turns.jobs.saturated() }
