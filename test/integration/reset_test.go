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
			s.operate(1, "reset", "--clear-state").says(s.full("seq.inbox")+" (1) are lost", "--force")
			s.operate(0, "reset")
			return eventsOf(onZero, 5)
		}},
		"cures offsets lost to retention": {relay, func(s *scene) []*kgo.Record {
			s.send("in", event(onZero, 4), event(onZero, 5), event(onOne, 4))
			s.expire("in", 0, 4)
			s.operate(0, "reset").says("offsets 3 to 3 were deleted unread")
			return []*kgo.Record{event(onZero, 5), event(onOne, 4)}
		}},
		"cures a moved group offset": {relay, func(s *scene) []*kgo.Record {
			s.commit("seq", "in", 0, 0)
			s.operate(0, "reset")
			s.runToTheEnd()
			s.commit("seq", "in", 1, 2)
			s.operate(0, "reset", "--to", "group", "--keep-state")
			return eventsOf(onOne, 3)
		}},
		"cures a group with no checkpoint": {relay, func(s *scene) []*kgo.Record {
			s.remove("seq.changelog")
			s.remove("seq.journal")
			s.send("in", event(onZero, 4))
			s.launch("a", "run").expectFailure("no checkpoint", "eosproc reset")
			s.operate(0, "reset")
			return eventsOf(onZero, 4)
		}},
		"cures a recreated source": {sequencer, func(s *scene) []*kgo.Record {
			s.recreate("in", 2)
			s.send("in", event(onZero, 4))
			s.operate(0, "reset").says("was recreated")
			return eventsOf(onZero, 4)
		}},
		"cures a narrower source": {sequencer, func(s *scene) []*kgo.Record {
			s.recreate("in", 1)
			s.send("in", event(onOne, 1))
			s.operate(1, "reset").says("spread over 2 tasks", "--clear-state")
			s.operate(0, "reset", "--clear-state")
			return eventsOf(onOne, 1)
		}},
		"cures a deleted changelog": {sequencer, func(s *scene) []*kgo.Record {
			s.send("in", event(onZero, 5))
			s.runToTheEnd()
			s.operate(0, "skip", onZero).says("queued") // A command in the inbox is no reason to need --force.
			s.remove("seq.changelog")
			s.launch("a", "run").expectFailure("eosproc reset --clear-state --stage seq")
			s.operate(1, "reset").says("no state to keep")
			s.operate(0, "reset", "--clear-state").says("was lost with the changelog")
			return everything()
		}},
		"cures a deleted journal": {sequencer, func(s *scene) []*kgo.Record {
			s.remove("seq.journal")
			s.launch("a", "run").expectFailure("eosproc reset --clear-state")
			s.operate(1, "reset").says("which task owns each stored key")
			s.operate(0, "reset", "--clear-state")
			return everything()
		}},
		"cures a recreated inbox": {sequencer, func(s *scene) []*kgo.Record {
			s.remove("seq.inbox")
			s.launch("a", "run").expectFailure("eosproc reset")
			s.operate(0, "reset")
			s.sendAstray("in", event(onZero, 4))
			return eventsOf(onZero, 4)
		}},
		"cures a changed order rule": {sequencer, func(s *scene) []*kgo.Record {
			s.stages = strings.Replace(sequencer, "sequence:", "latest:", 1)
			s.operate(1, "reset").says("order rule")
			s.operate(0, "reset", "--clear-state")
			return everything()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.stages)
			s.create("in", 2)
			s.send("in", everything()...)
			s.runToTheEnd()
			added := c.reset(s)
			s.start("a").awaitTasks(s.partitions["in"])
			s.awaitNoLag("seq", "in")
			s.expect("out", append(everything(), added...)...)
		})
	}
}

func TestKeptStateWritesNoSecondLetter(t *testing.T) {
	s := newScene(t, picky)
	s.create("in", 2)
	expectLetters := func(all, open int64) {
		t.Helper()
		in := s.start("a").awaitTasks(2)
		s.awaitNoLag("seq", "in")
		s.eventually(func() error {
			var status struct {
				Stages []struct {
					Tasks []struct {
						Totals struct {
							Forwarded, Received int64
							OpenLetters         int64 `json:"open_letters"`
							Letters             map[string]int64
						}
					}
				}
			}
			s.must(json.Unmarshal([]byte(s.operate(0, "status", "--json").stdout), &status))
			var onTheirWay, gotAll, gotOpen int64
			for _, task := range status.Stages[0].Tasks {
				n := task.Totals
				onTheirWay, gotOpen = onTheirWay+n.Forwarded-n.Received, gotOpen+n.OpenLetters
				for _, count := range n.Letters {
					gotAll += count
				}
			}
			if onTheirWay != 0 || gotAll != all || gotOpen != open {
				return fmt.Errorf("%d letters, %d open, with %d strays on their way; want %d and %d", gotAll, gotOpen, onTheirWay, all, open)
			}
			return nil
		})
		in.stop()
	}
	// All on partition 0, so those of onOne are strays.
	s.sendAsIs("in", numbered(onZero, 1), bad(onZero, 1), numbered(onOne, 1), bad(onOne, 1), numbered(onOne, 0),
		kgo.KeyStringRecord(onZero, "{}"), kgo.StringRecord("no key"))
	expectLetters(5, 5)
	s.operate(0, "skip", "--all", "--reason", "conflict")
	s.operate(0, "reset", "--keep-state", "--to", "start").says("no second letter")
	s.operate(0, "reset") // This must not forget what was read before the first reset.
	expectLetters(5, 3)
	s.operate(0, "keys").says("No key is waiting")
	s.operate(0, "verify").says("no discrepancy")

	// An operator's retry still fails aloud, and so does a record that was never read.
	s.operate(0, "retry", "--all", "--reason", "late")
	s.sendAsIs("in", bad(onZero, 1))
	s.operate(0, "reset", "--keep-state", "--to", "end", "--force")
	expectLetters(6, 3)
	s.operate(0, "reset", "--keep-state", "--to", "start")
	expectLetters(7, 4)
	s.expect("out", numbered(onZero, 1), numbered(onOne, 1))
}

func TestResetCuresSeveralSourcesThatShrank(t *testing.T) {
	s := newScene(t, strings.Replace(relay, "topic: @in", "topics: [@in, @more]", 1))
	s.create("in", 2)
	s.create("more", 1)
	s.runToTheEnd()
	s.recreate("in", 1)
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
