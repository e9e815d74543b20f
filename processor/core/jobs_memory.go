package core

import (
	"slices"

	"github.com/eosproc/eosproc/internal/budget"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/decode"
)

const (
	// attemptBytes is an attempt with its usual buffers.
	attemptBytes = 1 << 10
	// copiesInAJob counts the job's own record and state, the request that it makes of them, and that request's digest.
	copiesInAJob = 3
	// lightJob is the most that a job may have weighed for its buffers to be used again.
	lightJob = 8 << 10
)

// jobMemory counts what a task's open jobs take, against a limit that its owner moves.
type jobMemory struct {
	bytes, limit int
	// replies is by the index in Rules.Steps. It is nil if replies take what they need.
	replies []*budget.Pool
}

// stepMemory is one step's part of that.
type stepMemory struct {
	// open counts the step's jobs, and slotBytes is what each takes while it runs.
	open, slotBytes int
	// direct is the weight of those that came directly, and leaked that of the overdue ones, which may never end.
	direct, leaked int
	// made is how much the step's jobs have lately added to their turns. A handler may emit far more than it is given.
	made int
}

// weight is the memory of one open job, beside its slot.
type weight struct {
	bytes, given   int
	direct, leaked bool
}

// LimitJobs has the task open no further job once the open ones take so many bytes, and has each step's large replies
// wait for the pool at the step's index.
func (p *Processor) LimitJobs(bytes int, replies []*budget.Pool) {
	p.jobs.memory.limit, p.jobs.memory.replies = bytes, replies
}

// JobBytes returns the memory of the open jobs, and whether that has reached its limit.
func (p *Processor) JobBytes() (bytes int, atLimit bool) {
	return p.jobs.memory.bytes, p.jobs.memory.spent()
}

func (m *jobMemory) spent() bool { return m.bytes >= m.limit }

// outOfMemory reports that the input must wait for memory. It gets a quarter of the limit whatever else is open, or
// else retries could crowd it out. The jobs of a stalled step get no seat instead, so the task reads on.
func (j *jobs) outOfMemory() bool {
	if !j.memory.spent() {
		return false
	}
	direct := 0
	for _, step := range j.waiting {
		if !step.stalled() {
			direct += step.direct + min(step.seated[directly], step.Concurrency)*step.slotBytes
		}
	}
	return direct >= j.memory.limit/4
}

// lacksMemoryFor reports that a record must wait in the stash and not take a seat. Jobs that hang may hold all the
// memory, so one job may still come each way, unless it is this step's own handlers that have leaked it.
func (j *jobs) lacksMemoryFor(s seat) bool {
	switch m := &j.memory; {
	case !m.spent():
		return false
	case s.step.leaked > m.limit/2:
		return true
	case s.way == directly && !s.step.stalled(): // The input waits instead.
		return false
	default:
		return m.bytes == 0 || s.step.seated[s.way] > 0
	}
}

// weigh counts the job that an attempt has just become.
func (j *jobs) weigh(a *attempt, step *stepJobs) {
	given := a.Bytes()
	a.weight = weight{bytes: attemptBytes + copiesInAJob*given + step.made, given: given, direct: a.seat.way == directly}
	j.count(a, step, 1)
	if j.memory.replies != nil {
		a.Replies = j.memory.replies[a.step]
	}
}

// unweigh stops counting a job that has run, and returns what its turn now holds.
func (j *jobs) unweigh(a *attempt, step *stepJobs) (bytes int) {
	j.count(a, step, -1)
	if bytes = a.Bytes(); a.Replies == nil { // A reply has a pool of its own.
		step.made = max(bytes-a.weight.given, step.made-step.made/16)
	}
	return bytes
}

func (j *jobs) count(a *attempt, step *stepJobs, sign int) {
	running := min(step.open, step.Concurrency)
	step.open += sign
	j.memory.bytes += sign*a.weight.bytes + (min(step.open, step.Concurrency)-running)*step.slotBytes
	if a.weight.direct {
		step.direct += sign * a.weight.bytes
	} else if a.weight.leaked {
		step.leaked += sign * a.weight.bytes
	}
}

// leak keeps an overdue job counted, but not against the input.
func (m *stepMemory) leak(w *weight) {
	if w.direct {
		m.direct -= w.bytes
	}
	w.direct, w.leaked, m.leaked = false, true, m.leaked+w.bytes
}

// detach gives a record bytes of its own if it may become a job, which would otherwise keep its whole fetch alive.
// To copy it only at the step would mean parsing it again.
func (j *jobs) detach(r *record.Record) {
	if len(j.waiting) == 0 {
		return
	}
	own := make([]byte, 0, r.Size())
	move := func(part *[]byte) {
		if start := len(own); *part != nil {
			own = append(own, *part...)
			*part = own[start:len(own):len(own)]
		}
	}
	move(&r.Key)
	move(&r.Value)
	r.Headers = slices.Clone(r.Headers)
	for i := range r.Headers {
		move(&r.Headers[i].Value)
	}
}

func (j *jobs) detachDecoded(r *decode.Record) *decode.Record {
	if j.detach(&r.Record); r.Wire != nil && len(j.waiting) > 0 {
		r.Wire = new(*r.Wire)
		r.Wire.Bytes = slices.Clone(r.Wire.Bytes)
	}
	return r
}
