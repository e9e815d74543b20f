// Package pacing decides when a task commits and fetches, and how much memory its batches get.
//
// Nothing here affects what is committed, only how soon and at what cost. The package does no I/O and reads no
// clock, so each rule is tested by a table. pace.go is about time and is the file to read first. slots.go
// spaces out the commits of a process's tasks. memory.go and batchlimit.go are about bytes.
package pacing

import (
	"time"
)

const (
	// idleCommit keeps an idle task's transactional id, offsets and store from expiring.
	idleCommit = time.Hour
	// permitWait bounds how long a small batch waits to become a large one: the tasks that hold the permits
	// may be stuck on a broker that this one does not need.
	permitWait = 3 * time.Second
	// largeFill bounds how long a large batch waits for more of a backlog.
	largeFill = time.Second
	// smallFill is the same for a small batch. It is short, since a crash repeats the batch's calls.
	smallFill = 250 * time.Millisecond
	// deepBacklog is the lag beyond which a quick commit gains no latency worth having.
	deepBacklog = 50_000
	// freshPolls is how many polls bring a task up to date. The first gets only what the client fetched
	// just after the poll before it.
	freshPolls = 2
	// longestPollWait bounds how long a commit waits in its slot for those polls.
	longestPollWait = 100 * time.Millisecond
)

// Batch describes the batch that a task is filling.
type Batch struct {
	// Changed is set if there is something to commit, and Began is since when.
	Changed bool
	Began   time.Time
	// LastCommit is when the batch before it began to commit.
	LastCommit time.Time
	// Lag is the number of input offsets that the task knows of and has not taken.
	Lag int64

	// Awaited is set if the task's end, a query or all further work waits for the commit.
	Awaited bool
	// HoldsJobs is set if some calls or handlers may run only after the commit.
	HoldsJobs bool
	// Full is set if the batch takes no more records at its present size.
	Full bool
	// Large is set if the batch holds a large-batch permit, and WantsPermit if it is full for lack of one.
	Large, WantsPermit bool
}

// Pace is one task's rhythm of commits and polls. One goroutine uses it.
type Pace struct {
	// interval is the stage's commit_interval, or zero for `auto`.
	interval time.Duration
	slots    *Slots

	// slot is the earliest start of a commit that nothing hurries.
	slot time.Time
	// took is how long the last commit took.
	took time.Duration
	// polls counts those that have returned since slot.
	polls int
}

// NewPace returns a pace whose first commit may start at once.
func NewPace(slots *Slots, interval time.Duration) *Pace {
	return &Pace{interval: interval, slots: slots}
}

// CommitTime returns when a batch should commit, unless something happens before.
func (p *Pace) CommitTime(b Batch, now time.Time) time.Time {
	switch {
	case !b.Changed:
		return b.LastCommit.Add(idleCommit)
	case b.Awaited:
		return now
	case b.WantsPermit:
		return b.Began.Add(max(permitWait, p.interval))
	case b.Full:
		return now
	case p.interval > 0 || b.HoldsJobs:
		return p.inSlot()
	case b.Large && b.Lag > 0:
		return b.Began.Add(largeFill)
	case b.Lag > deepBacklog:
		return b.Began.Add(smallFill)
	}
	return p.inSlot()
}

// inSlot waits a little for the records that have gathered at the broker, which would otherwise have to wait
// for the next slot.
func (p *Pace) inSlot() time.Time {
	if p.polls < freshPolls {
		return p.slot.Add(min(2*p.took, longestPollWait))
	}
	return p.slot
}

// Reading describes a task that has used up what it fetched.
type Reading struct {
	Lag int64
	// InFlight is set while a transaction commits, and TookRecords if the open batch has any input.
	InFlight, TookRecords bool
}

// PollTime returns when a task should poll again, or false if that must wait for a commit to end. A task that
// is caught up polls only in its slot: each poll starts a fetch, and to fetch every record as it arrives costs
// more than all the commits do.
func (p *Pace) PollTime(r Reading, now time.Time) (_ time.Time, known bool) {
	switch {
	case p.interval > 0 || r.Lag > 0:
		return now, true
	case r.InFlight:
		return time.Time{}, false
	case now.Before(p.slot):
		return p.slot, true
	}
	return now, !r.TookRecords || p.polls < freshPolls
}

// Polled notes that a poll has returned.
func (p *Pace) Polled(now time.Time) {
	if !now.Before(p.slot) {
		p.polls++
	}
}

// Committed notes a commit that succeeded, and chooses the next slot.
func (p *Pace) Committed(start, end time.Time) {
	if p.interval > 0 {
		p.slot = start.Add(p.interval)
		return
	}
	// One slow commit is only a pause of the broker, so it takes two to slow a task down.
	usual := min(end.Sub(start), p.took)
	p.took, p.polls = end.Sub(start), 0
	p.slots.observe(p.took, usual)
	rested := end.Add(min(max(usual/2, MarkerTime), longestRest))
	if start.Before(p.slot) {
		// A full batch went early, so the task keeps its slot. More slots for it would put everyone's ever further off.
		p.slot = later(p.slot, rested)
	} else {
		p.slot = later(p.slots.take(end), rested)
	}
}
