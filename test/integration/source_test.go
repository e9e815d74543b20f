//go:build unix

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func startingAt(start string) string {
	return strings.Replace(relay, "{topic: @in}", "{topic: @in, start: "+start+"}", 1)
}

func TestStartLatestIsDecidedOnce(t *testing.T) {
	s := newScene(t, startingAt("latest"))
	s.create("in", 1)
	s.send("in", event("a", 1), event("a", 2))
	s.start("a").awaitTasks(1).Kill()

	s.send("in", event("a", 3)) // The stage is down, and has not read anything yet.
	s.start("a")
	s.send("in", event("a", 4))
	s.awaitNoLag("seq", "in")
	s.expect("out", event("a", 3), event("a", 4))
}

func TestStartAtATime(t *testing.T) {
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	s := newScene(t, startingAt(`"`+start.In(time.FixedZone("", 8*3600)).Format(time.RFC3339)+`"`))
	s.create("in", 2)
	at := func(r *kgo.Record, after time.Duration) *kgo.Record {
		r.Timestamp = start.Add(after)
		return r
	}
	s.send("in", at(event("a", 1), -time.Millisecond), at(event("a", 2), 0), at(event("a", 3), time.Minute))
	s.sendAstray("in", at(event("a", 0), -time.Minute)) // This partition has nothing after the time.
	s.start("a").awaitTasks(2)
	s.awaitNoLag("seq", "in")
	s.expect("out", event("a", 2), event("a", 3))
}

func TestStartFromAnotherGroup(t *testing.T) {
	s := newScene(t, startingAt("{group: @legacy}"))
	s.create("in", 1)
	s.send("in", event("a", 1), event("a", 2), event("a", 3), event("a", 4))
	s.commit("legacy", "in", 0, 2)
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expect("out", event("a", 3), event("a", 4))
}

func TestAbortedInputHasNoEffect(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.start("a")
	producer := s.newClient(kgo.TransactionalID(s.full("upstream")))
	defer producer.Close()
	transact := func(outcome kgo.TransactionEndTry, records ...*kgo.Record) {
		s.must(producer.BeginTransaction())
		s.must(s.sendWith(producer, "in", records...))
		s.must(producer.EndTransaction(s.ctx, outcome))
	}
	events := inOrder(20)
	for i, e := range events[:len(events)/2] {
		if i%20 == 0 {
			transact(kgo.TryAbort, event(string(e.Key), e.Number))
			transact(kgo.TryCommit, recordsOf(events[2*i:2*i+40])...)
		}
	}
	transact(kgo.TryAbort, event("never", 1)) // A log that ends like this must still show a lag of 0.
	s.awaitNoLag("seq", "in")
	s.check("out", unchanged, events)
	s.expectLetters("seq", nil)
}
