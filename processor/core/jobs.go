package core

import "context"

// Job is a step that may wait, ready to run for one record. Its key does nothing else until the job is
// given back to Resume. Its record is in the stash, so a job that is never given back runs again after
// a restart.
type Job struct{ tx *Tx }

// Step is the index of the job's step in Rules.Steps.
func (j Job) Step() int { return j.tx.step }

// Key is the stage's key of the job's record. Do not modify it.
func (j Job) Key() []byte { return j.tx.scope.Key }

// Run runs the step, on any goroutine.
func (j Job) Run(ctx context.Context) { j.tx.result = j.tx.run(ctx) }

type jobs struct {
	ready       []Job
	open, limit int // started and not yet resumed
	spare       []*Tx
}

func newJobs(rules *Rules) jobs {
	// More jobs than call slots, so that a freed slot is refilled without waiting for the task.
	limit := 256
	for _, step := range rules.Steps {
		limit = max(limit, 2*step.Concurrency)
	}
	return jobs{limit: limit}
}

// Saturated reports that every call slot is busy, and that the task should take no input.
func (p *Processor) Saturated() bool { return p.jobs.open >= p.jobs.limit }

// OpenJobs is the number of jobs not yet given back to Resume.
func (p *Processor) OpenJobs() int { return p.jobs.open }

// Jobs returns the jobs made since the last call. The slice is valid until the processor is next used.
func (p *Processor) Jobs() []Job {
	ready := p.jobs.ready
	p.jobs.ready = ready[:0]
	return ready
}

func (p *Processor) suspend(tx *Tx) {
	p.keepInLine(tx)
	tx.owner.running = true
	p.jobs.ready = append(p.jobs.ready, Job{tx})
	p.jobs.open++
	if tx != p.tx {
		return
	}
	if last := len(p.jobs.spare) - 1; last >= 0 {
		p.tx, p.jobs.spare = p.jobs.spare[last], p.jobs.spare[:last]
	} else {
		p.tx = p.newTx()
	}
}

// Resume goes on with the record of a job that has run.
func (p *Processor) Resume(j Job) {
	tx, k := j.tx, j.tx.owner
	p.jobs.open--
	p.budget.touched = true
	k.running, k.dirty = false, true
	if tx.result != nil {
		p.settle(tx, tx.result)
	} else {
		tx.step++
		p.runSteps(tx)
	}
	if !k.running {
		tx.release()
		p.jobs.spare = append(p.jobs.spare, tx)
		p.advance(k)
	}
}
