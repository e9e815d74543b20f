package core

import (
	"bytes"

	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/turn"
)

const (
	// leastJobs is the least limit on open jobs. With more jobs than can run at once, a worker finds its next one
	// without waiting for the task.
	leastJobs = 256
	// stallAfter is how many first attempts in a row must fail for a step to count as stalled.
	stallAfter = 8
)

// jobs bounds a task's open jobs, and decides who waits when there is no room for another.
//
// A step that is merely slower than the input makes the task stop reading, so the backlog stays in Kafka. A step
// that has stalled, or whose service holds calls back, does not: its keys wait in the stash, on its waitlists, and
// the task reads on for the keys that do not need the step or that it would serve. A key on a waitlist takes no
// memory and no slot.
//
// Calls that fail promptly do not stall their step, so those records keep the order of the input. A good key behind a
// run of bad ones is then answered after they have failed, which is what shows that they are no outage.
//
// Jobs are counted apart by the way that they came, and each way has the whole limit. So retries cannot crowd out
// first attempts, nor can the backlog of an outage and the input crowd out each other.
//
// To put every key that finds no room on a waitlist would be simpler. But that would copy any backlog to the
// changelog, and run a record's earlier handlers twice though nothing has failed.
type jobs struct {
	// ready holds the jobs that the caller has not collected yet.
	ready []Job
	// open counts the jobs that have not been resumed. limit bounds those that come one way.
	open, limit int
	// steps is by the index in Rules.Steps, and is nil for a step that never waits. waiting lists the others.
	steps, waiting []*stepJobs
	// attempts holds all that the task has made, and spare those that are free for reuse, with their buffers.
	attempts, spare []*attempt
	memory          jobMemory
}

// stepJobs counts the jobs of one step that may wait.
type stepJobs struct {
	*Step
	// number is as stored.KeyState.Waitlisted.
	number  uint16
	service *calls.Service
	// seated is by way.
	seated [asRetry + 1]int
	// failures counts the first attempts in a row that failed, and not promptly. overdue counts the open jobs that are.
	failures, overdue int
	stepMemory
}

// way is how a record came to a step.
type way uint8

const (
	directly way = iota
	asUntried
	asRetry
)

// seat is the place of one job within the limits. The zero seat is none.
type seat struct {
	step *stepJobs
	way  way
}

func newJobs(rules *Rules) jobs {
	j := jobs{limit: leastJobs, memory: jobMemory{limit: batch.Unlimited}, steps: make([]*stepJobs, len(rules.Steps))}
	for i := range rules.Steps {
		if step := &rules.Steps[i]; step.Concurrency > 0 {
			j.steps[i] = &stepJobs{Step: step, number: uint16(len(j.waiting) + 1), service: step.Effects().Service}
			j.steps[i].slotBytes = step.RunningBytes()
			j.waiting, j.limit = append(j.waiting, j.steps[i]), max(j.limit, 2*step.Concurrency)
		}
	}
	return j
}

func (s *stepJobs) stalled() bool { return s.failures >= min(stallAfter, s.Concurrency) }

// full reports that the task should begin no turn until a job has ended. A stalled step does not count.
func (j *jobs) full() bool {
	if j.outOfMemory() {
		return true
	}
	if j.open < j.limit {
		return false
	}
	seated := 0
	for _, step := range j.waiting {
		if !step.stalled() {
			seated += step.seated[directly]
		}
	}
	return seated >= j.limit
}

// isFree reports that the limits allow one more job in a seat.
func (j *jobs) isFree(s seat) bool {
	switch seated := &s.step.seated; {
	case j.lacksMemoryFor(s):
		return false
	case s.way == asRetry && s.step.stalled(): // Keys that have not failed are the likelier to get through.
		return seated[asRetry] == 0 || seated[directly]+seated[asUntried]+seated[asRetry] < s.step.Concurrency
	case s.step.stalled(): // Nothing queues for a slot, so that the newest key gets the next one.
		return seated[directly]+seated[asUntried] < s.step.Concurrency
	case s.way == directly: // Turns that have begun, and commands, go on though the task is full.
		return seated[directly] < 2*j.limit
	default:
		return seated[s.way] < j.limit
	}
}

// take counts a job in a seat, if the limits and the step's service allow that.
func (j *jobs) take(s seat, now int64) bool {
	if !j.isFree(s) || !s.step.service.Admit(s.way == asRetry, now) {
		return false
	}
	s.step.seated[s.way]++
	return true
}

// seatFor finds the seat for an attempt's job at a step.
func (j *jobs) seatFor(a *attempt, step *stepJobs, now int64) (s seat, seated bool) {
	if a.reserved.step == step {
		s, a.reserved = a.reserved, seat{}
		return s, true
	}
	s = seat{step, directly}
	return s, j.take(s, now)
}

func (s *seat) leave() {
	if s.step != nil {
		s.step.seated[s.way]--
		*s = seat{}
	}
}

// close stops counting a job that ended with err.
func (j *jobs) close(a *attempt, err error) {
	switch step := j.steps[a.step]; {
	case a.overdue:
		step.overdue--
	case !mayPass(err), turn.VerdictOf(err).Prompt:
		step.failures = 0
	case a.seat.way != asRetry:
		step.failures++
	}
	j.open--
	a.seat.leave()
	a.suspension = suspension{}
	if a.interrupted.Load() {
		a.interrupted.Store(false)
	}
}

func (j *jobs) noteOverdue(a *attempt) {
	step := j.steps[a.step]
	if step.overdue++; step.overdue >= step.Concurrency { // The step may have no slot left in which a job could fail.
		step.failures += stallAfter
	} else if a.seat.way != asRetry {
		step.failures++
	}
	a.overdue = true
	step.leak(&a.weight)
	a.seat.leave()
	a.reserved.leave()
}

// of returns the attempt whose job is open for a key, or nil. Only operators ask, so no job pays for an index.
func (j *jobs) of(key []byte) *attempt {
	for _, a := range j.attempts {
		if (a.overdue || a.seat.step != nil) && bytes.Equal(a.Owner.Name(), key) {
			return a
		}
	}
	return nil
}
