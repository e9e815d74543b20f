package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
)

// flight is a sealed batch on its way to Kafka.
type flight struct {
	filling
	changes   *state.Changes
	offsets   []kmsg.TxnOffsetCommitRequestTopic
	totals    core.Totals
	inboxNext int64

	done       chan struct{} // closed once the fields below are set
	start, end time.Time
	last       int64 // the checkpoint's changelog offset
	err        error
}

// seal ends the batch that the processor has been filling, and starts to commit it.
func (s *session) seal(now time.Time) error {
	s.bytes = s.processor.BatchBytes()
	s.processor.Flush()
	s.saveClock()
	if err := s.storeError(); err != nil {
		return err
	}
	s.checkpoint.Totals = s.processor.Totals()
	if err := s.takeOff(now); err != nil {
		return err
	}
	s.limitBatch()
	s.answer()
	return nil
}

// commitNow commits the checkpoint and whatever the store has changed, outside the processor's batches.
func (s *session) commitNow() error {
	if err := s.takeOff(time.Now()); err != nil {
		return err
	}
	<-s.flight.done
	return s.land()
}

func (s *session) takeOff(now time.Time) error {
	f := &flight{offsets: s.inputs.mark(s.checkpoint), totals: s.checkpoint.Totals, done: make(chan struct{}), start: now}
	f.inboxNext = s.checkpoint.Inputs[s.stage.rules.Inbox()].Next
	if err := s.checkpoint.save(s.store, now); err != nil {
		return err
	}
	f.filling, f.changes, s.filling, s.flight = s.filling, s.store.Seal(), filling{}, f
	go s.fly(f)
	return nil
}

// fly runs on its own goroutine, and touches nothing of the session's that changes.
func (s *session) fly(f *flight) {
	defer close(f.done)
	if f.hasTurn {
		defer func() { <-s.stage.engine.memory.turns }()
	}
	change := record.Record{Topic: s.producer.changelog, Partition: s.number, Timestamp: f.start.UnixMilli()}
	for change.Key, change.Value = range f.changes.All() {
		f.batch.measure(&change)
	}
	if f.batch.oversized && !s.roomy {
		f.err = errAgain
		return
	}
	f.last, f.err = s.producer.commit(s.aborted, func(yield func(*record.Record) bool) {
		for output := range f.batch.drain() {
			if !yield(output) {
				return
			}
		}
		for change.Key, change.Value = range f.changes.All() {
			if !yield(&change) {
				return
			}
		}
	}, f.offsets)
	f.end = time.Now()
}

// land takes the outcome of a flight that is done.
func (s *session) land() error {
	f, metrics := s.flight, s.stage.metrics
	s.flight = nil
	if f.batch.oversized && !s.roomy {
		s.roomy = true
		s.log.Info("the task met a large record, so it starts again with larger Kafka batches")
	} else if f.err != nil {
		metrics.aborts.Inc()
	}
	s.stage.engine.memory.learn(f.bytes, f.end.Sub(f.start), f.err)
	if errors.Is(f.err, errRewound) {
		return s.diverged("has gone back to offsets that this task had already committed")
	}
	if f.err != nil {
		return f.err
	}
	f.changes.Committed(f.last + 1)
	s.cleared = append(s.cleared, f.jobs...)
	if f.inboxNext > 0 && s.checkpoint.Generation == s.stage.agreed.Generation {
		s.inboxNext.Store(f.inboxNext)
	}
	s.stage.engine.pacer.committed(&s.pace, s.stage.plan.CommitInterval, f.start, f.end)
	metrics.commitSeconds.Observe(f.end.Sub(f.start).Seconds())
	if f.moved {
		metrics.latencySeconds.Observe(max(f.end.Sub(f.oldest), 0).Seconds())
	}
	s.reportCommit(f)
	return nil
}

// awaitFlight lets a commit under way end: abandoned, it would stall readers until it timed out.
func (s *session) awaitFlight() {
	if s.flight != nil {
		<-s.flight.done
		_ = s.land() // the session is over either way
	}
}
