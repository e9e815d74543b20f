package txn

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
)

const (
	// fillTime bounds how long a batch waits for more of a backlog.
	fillTime = time.Second
	// deepBacklog is the lag beyond which a quick commit gains no latency worth having.
	deepBacklog = 50_000
	// turnWait bounds how long a small batch waits to become a large one: the tasks that hold the turns
	// may be stuck on a broker that this one does not need.
	turnWait = 3 * time.Second
	// idleCheckpoint keeps an idle task's transactional id, offsets and store from expiring.
	idleCheckpoint = time.Hour
	// jobGrace lets running steps end before a handover, so that fewer are repeated.
	jobGrace = 500 * time.Millisecond
)

// session is a task's life from one way in to the next way out. One goroutine runs it: it computes the
// next batch while another commits the last. A batch is complete before its transaction opens, so no
// step can time one out.
type session struct {
	*task
	setting     setting
	producer    *producer
	store       *state.Store
	rebuilt     bool // the store was made from the changelog in this session
	checkpoint  *checkpoint
	inputs      inputs
	gate        strayGate
	processor   *core.Processor
	workers     *workers
	record      record.Record // scratch
	ahead       lookahead
	clockShown  bool
	growthCheck growthCheck

	filling
	flight  *flight    // the batch that is committing
	cleared []core.Job // whose batch has committed
	pace    pace
	asked   []query
	leaving time.Time // when the session began to wind down
}

// filling is the batch that is being computed.
type filling struct {
	batch    batch
	moved    bool      // an input's position has
	outdated bool      // the group's offsets or their metadata need writing anyway
	began    time.Time // when it first had something to commit
	oldest   time.Time // its first input's timestamp
	hasTurn  bool
	bytes    int // set when it is sealed

	jobs []core.Job // that may run once it has committed
}

func (s *session) run() error {
	rules := s.stage.rules.WithSpellings(s.stage.spellings.Spellings)
	layout := s.setting.layout
	layout.Settles, layout.Regrown = s.checkpoint.Growth.Settles, s.checkpoint.Growth.Repeated || s.stage.agreed.Regrown
	s.processor = core.New(rules, layout, s.store, &s.batch, s.checkpoint.Totals)
	s.startClock()
	s.growthCheck.strays = s.checkpoint.Totals.Forwarded + s.checkpoint.Totals.Received
	s.workers = newWorkers(s.aborted, rules.Steps, &s.stage.stragglers, s.log)
	s.limitBatch()
	timer := time.NewTimer(idleCheckpoint)
	defer timer.Stop()
	for {
		now := time.Now()
		if err := s.work(now); err != nil {
			return err
		}
		sealAt := s.sealTime(now)
		if s.flight == nil && !sealAt.After(now) {
			if err := s.seal(now); err != nil {
				return err
			}
			continue
		}
		if !s.hasChanges() {
			s.answer()
			if s.flight == nil && !s.leaving.IsZero() && !s.awaitsJobs(now) {
				return nil
			}
		}
		timer.Reset(time.Until(s.wakeTime(now, sealAt)))
		if err := s.wait(timer.C); err != nil {
			return err
		}
	}
}

// work does all that can be done without waiting.
func (s *session) work(now time.Time) error {
	p := s.processor
	p.SetTime(now)
	for _, job := range s.workers.collect() {
		p.Resume(job)
	}
	if s.leaving.IsZero() {
		p.Tick()
		if err := s.feed(now); err != nil {
			return err
		}
		if err := s.checkForGrowth(now); err != nil {
			return err
		}
		s.moveClock()
	}
	// What was computed from a failed read must reach neither a service nor Kafka.
	if err := s.storeError(); err != nil {
		return err
	}
	if jobs := p.Jobs(); s.leaving.IsZero() {
		s.dispatch(jobs)
	}
	if s.began.IsZero() && s.hasChanges() {
		s.began = now
	}
	return nil
}

func (s *session) storeError() error {
	if err := s.store.Err(); err != nil {
		return fmt.Errorf("the local store: %w", err)
	}
	if err := s.stage.spellings.err(); err != nil {
		return err
	}
	err := s.processor.Err()
	if err == nil {
		return nil
	}
	if s.rebuilt {
		return fatalf("%s holds state that this release cannot read: %w", s.stage.rules.Changelog(), err)
	}
	s.awaitFlight()
	return s.destroyStore(fmt.Errorf("the local store is damaged, and will be rebuilt: %w", err))
}

func (s *session) hasChanges() bool { return s.moved || s.outdated || s.processor.Changed() }

func (s *session) awaitsJobs(now time.Time) bool {
	return s.workers.halt() && now.Sub(s.leaving) < jobGrace
}

func (s *session) isFull() bool { return s.processor.Full() || s.processor.Drained() }

// wantsTurn reports that the batch has outgrown a small one.
func (s *session) wantsTurn() bool {
	return !s.hasTurn && s.isFull() && s.leaving.IsZero() && !s.processor.AtRecordLimit()
}

func (s *session) limitBatch() {
	bytes := s.stage.engine.memory.smallBatch()
	if s.hasTurn {
		bytes = s.stage.engine.memory.largeBatch()
	}
	s.processor.SetLimits(bytes, cmp.Or(s.stage.plan.CommitRecords, math.MaxInt))
}

// sealTime returns when the batch should commit, unless something happens before.
func (s *session) sealTime(now time.Time) time.Time {
	switch {
	case !s.hasChanges():
		return s.checkpoint.Time.Add(idleCheckpoint)
	case !s.leaving.IsZero() || len(s.asked) > 0 || len(s.jobs) > 0 && s.processor.Saturated():
		return now
	case s.wantsTurn():
		return s.began.Add(max(turnWait, s.stage.plan.CommitInterval))
	case s.isFull():
		return now
	case s.stage.plan.CommitInterval > 0 || len(s.jobs) > 0:
	case s.hasTurn && s.inputs.lag() > 0:
		return s.began.Add(fillTime)
	case s.inputs.lag() > deepBacklog:
		return s.began.Add(fillTime / 4) // only a part, as a crash repeats the calls of a batch
	}
	return s.pace.due()
}

func (s *session) wakeTime(now, sealAt time.Time) time.Time {
	wake := now.Add(idleCheckpoint)
	consider := func(at time.Time, applies bool) {
		if applies && at.Before(wake) {
			wake = at
		}
	}
	due, isDue := s.processor.NextDue()
	consider(sealAt, s.flight == nil)
	consider(s.pace.next, s.flight == nil && s.pace.next.After(now) && s.defersPoll(now))
	consider(due, isDue && s.leaving.IsZero())
	consider(s.leaving.Add(jobGrace), s.leaving.Add(jobGrace).After(now))
	return wake
}

// wait returns after the next event.
func (s *session) wait(timer <-chan time.Time) error {
	var landed, stopping <-chan struct{}
	var turns chan<- struct{}
	if s.flight != nil {
		landed = s.flight.done
	}
	if s.leaving.IsZero() {
		stopping = s.stopping.Done()
	}
	if s.wantsTurn() {
		turns = s.stage.engine.memory.turns
	}
	select {
	case fetches := <-s.inputs.fetched:
		s.inputs.resize(s.stage.engine.memory.fetch())
		s.pace.polled(time.Now())
		return s.inputs.accept(fetches)
	case <-landed:
		return s.land()
	case turns <- struct{}{}:
		s.hasTurn, s.began = true, time.Now()
		s.limitBatch()
	case <-s.workers.signal:
	case <-timer:
	case <-s.marked:
		if len(s.changed) > 0 { // these marks may be from after a growth
			s.checkSetting()
		}
		s.takeMarks()
	case q := <-s.queries:
		s.asked = append(s.asked, q)
	case <-stopping:
		s.leaving = time.Now()
	case <-s.changed:
		s.reportWaits()
		s.checkSetting()
	case <-s.aborted.Done():
		return s.aborted.Err()
	}
	return nil
}

func (s *session) checkSetting() {
	if s.leaving.IsZero() && !reflect.DeepEqual(s.setting, s.settingIn(s.stage.topics.Load())) {
		s.log.Info("the task's topics changed, so it commits and starts again")
		s.leaving = time.Now()
	}
}

func (s *session) reportWaits() {
	oldest := s.processor.OldestWait(core.Gap, core.Retrying, core.Parked, core.Busy, core.Clock)
	gap := s.processor.OldestWait(core.Gap)
	s.update(func(status *TaskStatus) { status.OldestWait, status.OldestGap = oldest, gap })
}

func (s *session) answer() {
	for _, q := range s.asked {
		q.read(s.processor)
		q.done <- s.store.Err()
	}
	s.asked = nil
}

// close is the one way out.
func (s *session) close() {
	for _, q := range s.asked {
		q.done <- ErrNotRunning
	}
	if s.workers != nil {
		s.workers.abandon()
	}
	s.awaitFlight()
	if s.producer != nil {
		s.producer.client.Close()
	}
	if s.hasTurn {
		<-s.stage.engine.memory.turns
	}
	if s.store != nil {
		if err := s.store.Close(); err != nil {
			s.log.Warn("the local store did not close cleanly, so more of the changelog will be replayed", "error", err)
		}
	}
}
