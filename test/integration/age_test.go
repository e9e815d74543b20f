package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestStoresThatAreNoLongerUsedAreRemoved(t *testing.T) {
	needApache(t) // It only waits for a sweep, which is too long for the quick suite.
	s := newScene(t, relay)
	s.create("in", 1)
	s.start("a").awaitTasks(1).stop()
	const day = 24 * time.Hour
	stores := []struct {
		stage, task string
		unused      time.Duration
		stays       bool
	}{
		{"left-out", "0", 6 * day, true}, {"renamed", "0", 8 * day, false},
		{"seq", "0", 2 * time.Hour, true}, {"seq", "1", 30 * time.Minute, true}, {"seq", "2", 2 * time.Hour, false},
	}
	for _, store := range stores {
		folder := s.store("a", store.stage, store.task)
		s.must(os.MkdirAll(folder, 0o700))
		s.must(os.WriteFile(filepath.Join(folder, "unused"), []byte(time.Now().Add(-store.unused).Format(time.RFC3339)), 0o600))
	}
	s.start("a")
	s.eventually(func() (err error) {
		for _, store := range stores {
			if _, missing := os.Stat(s.store("a", store.stage, store.task)); (missing == nil) != store.stays {
				err = errors.Join(err, fmt.Errorf("%+v: %w", store, missing))
			}
		}
		return err
	})
}

func TestARunningStageSummarizesItsJournal(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 2)
	var early []*kgo.Record
	for key := range 200 {
		early = append(early, event(fmt.Sprint(key), 2))
	}
	s.send("in", early...)
	in := s.start("a")
	s.awaitHeld(len(early))
	s.operate(0, "skip", "--all", "--reason", "gap")
	s.eventually(func() error {
		err := errors.New("the journal has no summary")
		for _, r := range s.read("seq.journal", len(early)) {
			if string(r.Key) == "summary" {
				err = nil
			}
		}
		return err
	})
	in.stop()
	s.send("in", event("0", 3))
	s.start("a")
	s.read("out", len(early)+1)
}
