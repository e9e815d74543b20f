//go:build unix

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/topic"
)

// Of two partitions, these keys belong on 0 and on 1.
const onZero, onOne = "a", "d"

func eventsOf(key string, numbers ...int) (records []*kgo.Record) {
	for _, number := range numbers {
		records = append(records, event(key, number))
	}
	return records
}

func (s *scene) runToTheEnd() {
	s.Helper()
	in := s.start("a").awaitTasks(s.partitions["in"])
	s.awaitNoLag("seq", "in")
	in.stop()
}

func (s *scene) expire(topic string, partition int32, below int64) {
	s.Helper()
	deleted, err := s.admin.DeleteRecords(s.ctx, s.offset(topic, partition, below))
	s.must(cmp.Or(err, deleted.Error()))
}

// Each case starts from a stopped stage that has released numbers 1 to 3 of onZero and of onOne. It returns
// what the next run adds to the output.
func TestReset(t *testing.T) {
	if topic.PartitionOf([]byte(onZero), 2) != 0 || topic.PartitionOf([]byte(onOne), 2) != 1 {
		t.Fatal("the keys are not on their partitions")
	}
	everything := func() []*kgo.Record { return slices.Concat(eventsOf(onZero, 1, 2, 3), eventsOf(onOne, 1, 2, 3)) }
	for name, c := range map[string]struct {
		stages string
		reset  func(*scene) []*kgo.Record
	}{
		"to the start, with state cleared": {sequencer, func(s *scene) []*kgo.Record {
			s.operate(0, "reset", "--to", "start", "--clear-state").says("state is deleted", "6 offsets are read again", "corrections are undone", "is reset")
			s.operate(0, "key", onZero).says("nothing is stored", "cleared its state")
			s.expectGroupAt(0)
			return everything()
		}},
		"to the start, with state kept": {sequencer, func(s *scene) []*kgo.Record {
			s.operate(0, "reset", "--to", "start", "--keep-state").says("dropped as duplicates")
			s.send("in", event(onZero, 4))
			s.runToTheEnd()
			s.awaitStatus("duplicates", 6, func(t taskDocument) int { return t.Totals.Duplicate })
			return eventsOf(onZero, 4)
		}},
		"one partition, twice before a run": {relay, func(s *scene) []*kgo.Record {
			s.operate(0, "reset", "--to", "start", "--clear-state", "--dry-run").says("nothing was changed")
			s.operate(1, "reset", "--to", "9", "--keep-state").says("no offset 9", "from 0 to 3")
			s.operate(0, "reset", "--to", s.full("in")+"/1=1", "--keep-state").says("a second time")
			s.operate(0, "reset", "--to", s.full("in")+"/0=2", "--keep-state")
			return slices.Concat(eventsOf(onZero, 3), eventsOf(onOne, 2, 3))
		}},
		"to a time": {relay, func(s *scene) []*kgo.Record {
			later := event(onZero, 5)
			later.Timestamp = time.Now().Add(10 * time.Minute)
			s.send("in", event(onZero, 4), event(onOne, 4), later)
			s.operate(0, "reset", "--to", time.Now().Add(5*time.Minute).Format(time.RFC3339), "--keep-state").says("2 unread offsets")
			return eventsOf(onZero, 5)
		}},
		"gaps need force": {sequencer, func(s *scene) []*kgo.Record {
			s.send("in", event(onZero, 4))
			s.operate(1, "reset", "--to", "end", "--keep-state").says("waits for ever", "--force")
			s.operate(1, "reset", "--to", "1", "--clear-state").says("expects number 1", "--force")
			s.operate(0, "reset", "--to", "end", "--keep-state", "--force")
			s.send("in", event(onZero, 5), event(onOne, 4))
			s.runToTheEnd()
			s.operate(0, "key", onZero).says("missing 4", "with --force")
			return eventsOf(onOne, 4)
		}},
		"a queued command survives, or needs force": {sequencer, func(s *scene) []*kgo.Record {
			s.send("in", event(onZero, 5))
			s.runToTheEnd()
			s.operate(0, "skip", onZero).says("queued")
			s.operate(0, "reset", "--clear-state")
	addr := s.serveHTTP()
	s.start("a")
	s.send("in", event(onOne, 1))
	s.expect("out", event(onOne, 1))
	s.eventually(func() error { return answers(addr, "/readyz", http.StatusOK) })
}

func (s *scene) expectGroupAt(want int64) {
	s.Helper()
	committed, err := s.admin.FetchOffsets(s.ctx, s.full("seq"))
	s.must(err)
	if got, has := committed.Lookup(s.full("in"), 0); !has || got.At != want {
		s.Errorf("the group is at %d, want %d", got.At, want)
	}
}

func TestResetRefusesARunningStageAndStopsAFrozenOne(t *testing.T) {
	s := newScene(t, relay)
	s.serveHTTP()
	s.create("in", 1)
	s.send("in", event("a", 1))
	frozen := s.launch("a", "run")
	s.awaitNoLag("seq", "in")
	s.operate(1, "reset").says("is running on", "stop every instance")

	frozen.signal(syscall.SIGSTOP) // To the group it is as good as killed.
	s.operate(0, "reset").says("is reset")
	s.send("in", event("a", 2))
	frozen.signal(syscall.SIGCONT)
	frozen.expectFailure("was reset after this process started")
	s.runToTheEnd()
	s.expect("out", event("a", 1), event("a", 2))
}
