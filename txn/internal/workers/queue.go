package workers

import (
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// queue holds the jobs that wait for one step's slots.
//
// First attempts and retries take turns, and retries get at most half of the slots. So keys that keep failing, or
// that hang until they time out, always leave the other half to the keys that have not failed.
type queue struct {
	slots   int
	timeout time.Duration

	first, retries []core.Job
	// workers counts the slots that are taken, and retrying those of them that run a retry.
	workers, retrying int
	// tookRetry is set if the last job to start was a retry.
	tookRetry bool
	// starting is set from a worker's launch until it takes its first job.
	starting bool
}

func (q *queue) add(job core.Job) {
	if job.IsRetry() {
		q.retries = append(q.retries, job)
	} else {
		q.first = append(q.first, job)
	}
}

func (q *queue) mayRetry() bool { return len(q.retries) > 0 && q.retrying < max(q.slots/2, 1) }

func (q *queue) hasWork() bool { return len(q.first) > 0 || q.mayRetry() }

// take is for a queue that has work.
func (q *queue) take() (job core.Job) {
	if q.tookRetry = q.mayRetry() && (!q.tookRetry || len(q.first) == 0); q.tookRetry {
		job, q.retries, q.retrying = q.retries[0], q.retries[1:], q.retrying+1
	} else {
		job, q.first = q.first[0], q.first[1:]
	}
	return job
}

// done is told when a job that take returned stops taking a slot. It ignores the zero Job.
func (q *queue) done(job core.Job) {
	if job.IsRetry() {
		q.retrying--
	}
}
