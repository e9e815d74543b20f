//go:build unix

package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// orderedBy is the sequencer with another order rule.
func orderedBy(rule string) string {
	return strings.Replace(sequencer, "{sequence: value.sequenceNo}", "{"+rule+"}", 1)
}

func TestCancelledOutlastsALatePaid(t *testing.T) {
	t.Parallel()
	status := func(number int, status string) *kgo.Record {
		return kgo.KeyStringRecord("a", fmt.Sprintf(`{"orderNo":"a","sequenceNo":%d,"at":"2026-01-01T10:00:0%[1]dZ","status":%q}`, number, status))
	}
	for rule, want := range map[string][]*kgo.Record{
		"sequence: value.sequenceNo": {status(1, "PAID"), status(2, "CANCELLED")},
		"latest: value.at":           {status(2, "CANCELLED")},
	} {
		t.Run(rule, func(t *testing.T) {
			s := newScene(t, orderedBy(rule))
			s.create("in", 2)
			s.send("in", status(2, "CANCELLED"))
			first := s.start("a")
			s.awaitNoLag("seq", "in")
			first.Kill()
			s.start("a")
			s.send("in", status(1, "PAID"))
			s.awaitNoLag("seq", "in")
			s.expect("out", want...)
			s.expectLetters("seq", nil)
		})
	}
}

func TestGapIsSkippedOnAnIdleTopicAfterARestart(t *testing.T) {
	// The first run's patience makes sure that the skip is the second's.
	s := newScene(t, orderedBy("sequence: value.sequenceNo, skip_gaps_after: 1h"))
	s.create("in", 1)
	first := s.start("a").awaitTasks(1)
	sent := time.Now().Truncate(time.Millisecond)
	s.send("in", event("a", 1), event("a", 3), event("a", 4))
	s.awaitNoLag("seq", "in")
	s.expect("out", event("a", 1))
	first.Kill()

	s.stages = orderedBy("sequence: value.sequenceNo, skip_gaps_after: 3s")
	s.start("a")
	s.expect("out", event("a", 1), event("a", 3), event("a", 4))
	if waited := time.Since(sent); waited < 3*time.Second {
		t.Errorf("the gap was skipped after only %v", waited)
	}
	late := event("a", 2)
	s.send("in", late)
	s.expectLetters("seq", map[*kgo.Record]string{late: "late"})
}

func TestOnlyAFinishedKeyIsForgotten(t *testing.T) {
	s := newScene(t, orderedBy("sequence: value.sequenceNo, last_when: value.sequenceNo == 2, forget_after: 2s"))
	s.create("in", 1)
	s.send("in", event("finished", 1), event("finished", 2), event("open", 1))
	first := s.start("a")
	s.awaitNoLag("seq", "in")
	first.Kill()
	s.start("a")

	// A repeat is dropped for as long as its key is remembered.
	s.eventually(func() error {
		s.send("in", event("finished", 1), event("open", 1))
		s.awaitNoLag("seq", "in")
		if len(s.read("out", 3)) == 3 {
			return errors.New("the finished key is still remembered")
		}
		return nil
	})
	s.expect("out", event("finished", 1), event("finished", 2), event("finished", 1), event("open", 1))
}
