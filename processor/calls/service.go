package calls

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/fault"
)

const (
	// outageCalls is how many calls must fail, with no answer since, for the service to count as down.
	outageCalls = 8
	// probeInterval is the time between the calls that are paced.
	probeInterval = 250 * time.Millisecond
	// OutagePause is how long an excused record waits before it tries again.
	OutagePause = time.Second
	// A service does well while at most the share wellFailing of about the last recentCalls first calls fails.
	wellFailing, recentCalls = 0.2, 20
)

// Service judges a called service by the results of one step's calls. It says whether a failure uses up one of its
// record's attempts, and when calls may go out. It makes nobody wait: a key whose call may not go out yet stays in
// the stash. All of a stage's tasks share it. docs/steps.md gives the rule as users see it.
//
//	state                                   first calls   retries   a failure uses up an attempt
//	up                                      go            go        if it is the key's, or the service does well
//	down, by errors that a key can cause    go            probe     never
//	down, by errors of the service          probe         probe     never
//
// The service is down while the first calls of outageCalls records have failed, and no call that started after them
// has been answered. Calls are numbered as they start, so a slow reply from before an outage does not end it.
//
// Only a record's first call is evidence of an outage. Counting every failure would let a few bad keys, retrying on
// an idle stream, pass for an outage for ever. And only the service's own errors hold first calls back. After a run
// of keys that all get 500, nothing but a call can tell whether the next key is as bad.
//
// A process may start in the middle of an outage, with only retries to make. So until its first answer, one
// failure of each key is evidence too.
type Service struct {
	// BehindHandler is set if the service is known only from the records that a handler postpones. The handler
	// then chooses its own waits, so the Service only tells of an outage.
	BehindHandler bool
	// postponing is set while such a Service has failures, so that a quick handler takes no lock.
	postponing atomic.Bool

	mu sync.Mutex
	// started is the number of the last call, and vouched is the highest number of a call that was answered.
	started, vouched uint64
	// unexplained holds the highest numbers of failed first calls that are above vouched, at most outageCalls of them.
	unexplained []uint64
	// lastOfOutage is the last call that started before an outage ended. It may still time out.
	lastOfOutage uint64
	// witnesses holds the hashes of the keys that were evidence before the first answer.
	witnesses []uint64
	// failures is what has failed since the last answer.
	failures failures

	// failingShare is a moving average over first calls, and firstAnswered is when one was last answered.
	failingShare  float64
	firstAnswered time.Time

	// Each of these is the time of the next probe, in epoch milliseconds.
	nextFirst, nextRetry int64
}

// Ticket stands for one call.
type Ticket struct {
	number uint64
	first  bool
	// key is a hash, and is set only until the service's first answer.
	key uint64
}

// Result is how a call ended.
type Result struct {
	fault.Call
	// Did says what a service that failed has done, as in "answered 503". Err is the step's error.
	Did string
	Err error
	// NextBy is how soon the record's next call should have ended.
	NextBy time.Duration
}

func (s *Service) down() bool { return len(s.unexplained) >= outageCalls }

// probeTime returns the time of the next probe for one kind of call, or nil if all such calls may go.
func (s *Service) probeTime(retry bool) *int64 {
	switch blamed := s.failures.last.Scope == fault.Stage; {
	case retry && (s.down() || blamed && s.failures.count >= outageCalls):
		return &s.nextRetry
	case !retry && s.down() && blamed:
		return &s.nextFirst
	}
	return nil
}

// OpensAt returns when Admit may next say yes, in epoch milliseconds. A nil Service is always open.
func (s *Service) OpensAt(retry bool) int64 {
	if s == nil || s.BehindHandler {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if next := s.probeTime(retry); next != nil {
		return *next
	}
	return 0
}

// Admit reports whether a call may go out now. Probes go by the clock, and not by the last probe's end, so that
// probes which hang delay no recovery.
func (s *Service) Admit(retry bool, now int64) bool {
	if s == nil || s.BehindHandler {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.probeTime(retry)
	if next != nil && now < *next {
		return false
	} else if next != nil {
		*next = now + probeInterval.Milliseconds()
	}
	return true
}

// Begin is told of a call as it starts. first says that no earlier call for its record has reached the service.
func (s *Service) Begin(key []byte, first bool) Ticket {
	if s == nil {
		return Ticket{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started++
	t := Ticket{number: s.started, first: first}
	if s.vouched == 0 {
		t.key = xxh3.Hash(key)
	}
	return t
}

// End notes how a call ended, and says whether its failure is excused as the service's. A nil Service excuses none.
func (s *Service) End(t Ticket, r Result, now time.Time) (excused bool) {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.first || r.Limited {
		s.average(r, now)
	}
	if r.Judged {
		s.answered(t)
		return false
	}
	if t.number > s.vouched {
		s.failed(t, r, now)
	}
	return s.down() || t.number <= s.lastOfOutage || r.Scope == fault.Stage && (t.first || !s.doesWell(now))
}

func (s *Service) average(r Result, now time.Time) {
	if s.failingShare -= s.failingShare / recentCalls; r.Judged {
		s.firstAnswered = now
	} else {
		s.failingShare += 1.0 / recentCalls
	}
}

// doesWell tells one bad key from a service that is down, half down or limiting our rate. An excused record has
// waited for OutagePause, so an answer within that time came after its last failure.
func (s *Service) doesWell(now time.Time) bool {
	return s.failingShare <= wellFailing && now.Sub(s.firstAnswered) < OutagePause
}

func (s *Service) answered(t Ticket) {
	wasDown := s.down()
	s.vouched = max(s.vouched, t.number)
	s.unexplained = slices.DeleteFunc(s.unexplained, func(call uint64) bool { return call < s.vouched })
	if wasDown && !s.down() {
		s.lastOfOutage = s.started
	}
	if !s.down() {
		s.failures = failures{}
	}
}

func (s *Service) failed(t Ticket, r Result, now time.Time) {
	isWitness := s.vouched == 0 && len(s.witnesses) < outageCalls && !slices.Contains(s.witnesses, t.key)
	if isWitness {
		s.witnesses = append(s.witnesses, t.key)
	}
	if s.failures.add(r, now); t.first || isWitness {
		s.unexplained = append(s.unexplained, t.number)
		slices.Sort(s.unexplained)
		s.unexplained = slices.Delete(s.unexplained, 0, max(len(s.unexplained)-outageCalls, 0))
	}
}
