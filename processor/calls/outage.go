package calls

import (
	"errors"
	"time"

	"github.com/eosproc/eosproc/internal/fault"
)

const (
	// noticeAfter keeps a failure that the next attempt mends from being told as an outage.
	noticeAfter = 3 * time.Second
	// forgetAfter is how long a call may be overdue before it is taken that no record waits for the service any
	// more. An operator may have skipped them, or their tasks may have moved.
	forgetAfter = 30 * time.Second
)

// failures sums up the calls that have failed since a service last answered.
type failures struct {
	count int
	last  Result
	// since is when the first of them ended. They are out of date if no other call has ended by until.
	since, until time.Time
}

func (f *failures) add(r Result, now time.Time) {
	if now.After(f.until) {
		f.since = now
	}
	if until := now.Add(r.NextBy + forgetAfter); until.After(f.until) {
		f.until = until
	}
	f.count, f.last = f.count+1, r
}

// The handler's own error may quote a record, so it must not get to the log.
var errPostponed = errors.New("the handler postpones every record; `eosproc keys` shows its errors")

// Postponed notes that a handler has postponed a record for some time.
func (s *Service) Postponed(wait time.Duration, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.postponing.Store(true)
	s.failures.add(Result{Call: fault.Call{Class: fault.StepPostponed}, Did: "made its handler postpone every record", Err: errPostponed, NextBy: wait}, now)
}

// Served notes that a handler has succeeded.
func (s *Service) Served() {
	if s.postponing.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.postponing.Store(false)
		s.failures = failures{}
	}
}

// Outage is a time in which records wait for a service, and use up no attempts.
type Outage struct {
	Since time.Time
	// Did and Err are those of the last Result.
	Did string
	Err error
}

// Outage returns the present outage, or nil. One record that waits for the service is enough for an outage.
func (s *Service) Outage(now time.Time) *Outage {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.failures
	if !s.down() && f.last.Scope != fault.Stage || now.Sub(f.since) < noticeAfter || now.After(f.until) {
		return nil
	}
	return &Outage{f.since, f.last.Did, f.last.Err}
}

// Describe says what the records of a step wait for. It names no host, and nothing from a record or a reply.
func (o *Outage) Describe(step string) string {
	return "waiting for the service of step " + step + ", which has " + o.Did + " since " + o.Since.UTC().Format("Jan 2 15:04 MST")
}
