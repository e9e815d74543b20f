//go:build unix

package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/topic"
)

// These tests sleep where the point is that a deadline passes. A slow machine only makes that longer.

func skippingAfter(patience time.Duration) string {
	return strings.Replace(sequencer, "value.sequenceNo}", fmt.Sprintf("value.sequenceNo, skip_gaps_after: %dms}", patience.Milliseconds()), 1)
}

func TestAnOutageSkipsNoGapWhoseRecordHasArrived(t *testing.T) {
	s := newScene(t, skippingAfter(time.Hour))
	s.create("in", 1)
	a := s.start("a").awaitTasks(1)
	began := time.Now()
	s.send("in", event("a", 2))
	s.awaitNoLag("seq", "in")
	a.stop()
	s.send("in", event("a", 1))

	patience := time.Since(began) + 100*time.Millisecond
	s.stages = skippingAfter(patience)
	time.Sleep(patience)
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expect("out", event("a", 1), event("a", 2))
}

func TestAnOutageLetsNoRepeatThrough(t *testing.T) {
	const keep = 4 * time.Second
	for name, stages := range map[string]string{
		"dedupe":       strings.Replace(relay, "sinks:", "steps: [{dedupe: {id: value.sequenceNo, for: 4s}}]\n    sinks:", 1),
		"forget_after": strings.Replace(sequencer, "value.sequenceNo}", "value.sequenceNo, last_when: 'true', forget_after: 4s}", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, stages)
			s.create("in", 1)
			a := s.start("a").awaitTasks(1)
			began := time.Now()
			s.send("in", event("a", 1))
			s.awaitNoLag("seq", "in")
			a.stop()
			s.send("in", event("a", 1))
			if time.Since(began) >= keep {
				t.Skip("the machine is too slow to send a repeat in time")
			}
			time.Sleep(keep + time.Second)
			s.start("a")
			s.send("in", event("b", 1))
			s.awaitNoLag("seq", "in")
			s.expect("out", event("a", 1), event("b", 1))
		})
	}
}

func TestAReplayGivesTheResultsOfALiveRun(t *testing.T) {
	s := newScene(t, `
  - name: seq
    source: {topic: @in}
    state: {sum: 0}
    steps:
      - dedupe: {id: value.sequenceNo, for: 1s}
      - set: {sum: state.sum + 10}
    sinks:
      - {topic: @out, value: state.sum}
`)
	s.create("in", 1)
	a := s.start("a").awaitTasks(1)
	s.send("in", event("a", 1))
	s.awaitNoLag("seq", "in")
	time.Sleep(1200 * time.Millisecond)
	s.send("in", event("a", 1))
	s.awaitNoLag("seq", "in")
	a.stop()

	s.operate(0, "reset", "--clear-state", "--to", "start")
	s.start("a").awaitTasks(1)
	s.awaitNoLag("seq", "in")
	ten, twenty := kgo.KeyStringRecord("a", "10"), kgo.KeyStringRecord("a", "20")
	s.expect("out", ten, twenty, ten, twenty)
}

// fillGapInOpenTransaction leaves a key's number 2 held, and its number 1 in a transaction on another partition.
func (s *scene) fillGapInOpenTransaction() (commit func()) {
	s.create("in", 2)
	producer := s.newClient(kgo.TransactionalID(s.full("upstream")), kgo.TransactionTimeout(5*time.Minute))
	s.Cleanup(producer.Close)
	s.must(producer.BeginTransaction())
	s.must(s.sendWith(producer, "in", s.astray("in", event("a", 1))...))
	s.send("in", event("a", 2))
	return func() { s.must(producer.EndTransaction(s.ctx, kgo.TryCommit)) }
}

func TestAnOpenTransactionInAnotherPartitionHoldsTheClock(t *testing.T) {
	s := newScene(t, skippingAfter(200*time.Millisecond))
	commit := s.fillGapInOpenTransaction()
	s.start("a").awaitTasks(2)
	time.Sleep(2 * time.Second)
	commit()
	s.expect("out", event("a", 1), event("a", 2))

	s.send("in", event("a", 4)) // The topic is silent from here on.
	s.expect("out", event("a", 1), event("a", 2), event("a", 4))
}

func TestAnOperatorStopsWaitingForAnInput(t *testing.T) {
	needApache(t)
	s := newScene(t, skippingAfter(200*time.Millisecond))
	commit := s.fillGapInOpenTransaction()
	addr := s.serveHTTP()
	a := s.start("a").awaitTasks(2)
	stuck := fmt.Sprint(s.full("in"), "/", 1-topic.PartitionOf([]byte("a"), 2))
	s.awaitMetric(addr, "eosproc_clock_behind_seconds", 6)
	s.operate(0, "status").says("It waits for "+stuck+": a producer has a transaction open there", "eosproc stop-waiting "+stuck)
	s.operate(1, "stop-waiting", "nowhere/0").says("waits for no input", s.full("in"))
	s.operate(0, "stop-waiting", stuck, "--dry-run").says("Dry run")
	s.expect("out")

	s.operate(0, "stop-waiting", stuck)
	s.expect("out", event("a", 2))
	commit()
	s.read("seq.dead-letters", 1)
	s.eventually(func() error {
		if !strings.Contains(a.Log(), "the clock waits again") {
			return errors.New("the input has not caught up")
		}
		return nil
	})

	// The command has ended, also for a process that starts behind that input again.
	a.stop()
	producer := s.newClient(kgo.TransactionalID(s.full("again")), kgo.TransactionTimeout(5*time.Minute))
	defer producer.Close()
	s.must(producer.BeginTransaction())
	s.must(s.sendWith(producer, "in", s.astray("in", event("a", 3))...))
	s.send("in", event("a", 4))
	s.start("a").awaitTasks(2)
	time.Sleep(2 * time.Second)
	s.must(producer.EndTransaction(s.ctx, kgo.TryCommit))
	s.expect("out", event("a", 2), event("a", 3), event("a", 4))
}

func TestAnOperatorStopsWaitingForTheInbox(t *testing.T) {
	s := newScene(t, skippingAfter(200*time.Millisecond))
	s.create("in", 1)
	s.start("a").awaitTasks(1)
	stuck := s.newClient(kgo.TransactionalID(s.full("stuck")), kgo.TransactionTimeout(5*time.Minute))
	defer stuck.Close()
	s.must(stuck.BeginTransaction())
	s.must(s.sendWith(stuck, "seq.inbox", event("never", 1)))
	s.send("in", event("a", 2))
	time.Sleep(2 * time.Second)
	s.expect("out")
	s.operate(0, "stop-waiting", s.full("seq.inbox/0"))
	s.expect("out", event("a", 2))
}

func TestTheClockForgetsTheOffsetsOfAnEarlierStagesRecreatedSource(t *testing.T) {
	s := newScene(t, firstStage+skippingAfter(200*time.Millisecond))
	s.create("raw", 1)
	s.create("in", 1)
	earlier := s.launch("earlier", "run", "--stage", "first")
	s.launch("later", "run", "--stage", "seq")
	s.send("raw", event("b", 2), event("b", 3))
	s.expect("out", event("b", 2), event("b", 3))
	earlier.stop()

	s.recreate("raw", 1)
	s.send("raw", event("a", 1))
	s.send("in", event("a", 2))
	time.Sleep(2 * time.Second)
	s.operate(0, "reset", "--stage", "first", "--keep-state", "--to", "start", "--force")
	s.launch("earlier", "run", "--stage", "first")
	s.expect("out", event("b", 2), event("b", 3), event("a", 1), event("a", 2))
}

// An inbox has such a partition once its stage's source was replaced by one with fewer partitions.
func TestAnInboxPartitionWithNoTaskHoldsNoClock(t *testing.T) {
	s := newScene(t, firstStage+skippingAfter(200*time.Millisecond))
	s.create("raw", 1)
	s.create("in", 1)
	s.create("first.inbox", 2, "retention.ms=-1")
	leftOver := event("left over", 1)
	leftOver.Partition = 1
	s.sendAsIs("first.inbox", leftOver)
	s.send("raw", event("a", 2))
	s.start("a")
	s.expect("out", event("a", 2))
}

func TestAStoppedEarlierStageHoldsTheClock(t *testing.T) {
	s := newScene(t, firstStage+skippingAfter(200*time.Millisecond))
	s.create("raw", 2)
	s.create("in", 2)
	s.send("raw", event("a", 1), event("b", 2))
	s.send("in", event("a", 2))
	s.launch("later", "run", "--stage", "seq").awaitTasks(2)
	time.Sleep(2 * time.Second)
	s.operate(0, "status", "--stage", "seq").says("It waits for first: that earlier stage is behind or stopped, or has records that wait for a step")
	// This comes two seconds after its successor, though the later stage gets both at once.
	s.send("raw", event("b", 1))
	s.launch("earlier", "run", "--stage", "first")
	s.expect("out", event("a", 1), event("a", 2), event("b", 2))
	s.read("seq.dead-letters", 1)
}

func TestABackfillsTimestampStartsNoDeadline(t *testing.T) {
	s := newScene(t, skippingAfter(time.Hour))
	s.create("in", 1)
	s.start("a").awaitTasks(1)
	s.send("in", stamped(event("a", 2), time.Now().Add(-80*time.Minute)))
	s.awaitNoLag("seq", "in")
	time.Sleep(time.Second)
	s.send("in", event("a", 1))
	s.expect("out", event("a", 1), event("a", 2))
}
