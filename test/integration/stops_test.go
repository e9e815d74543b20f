//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/topic"
)

// bystander is a stage that has nothing to do with the stage seq.
const bystander = `
  - name: other
    source: {topic: @other-in}
    sinks: [{topic: @other-out}]`

// expectBystanderWorks may be called once.
func (s *scene) expectBystanderWorks() {
	s.Helper()
	s.send("other-in", event("x", 1))
	s.expect("other-out", event("x", 1))
}

// awaitReadyz waits until /readyz has this status and all these words.
func (s *scene) awaitReadyz(addr string, status int, words ...string) {
	s.Helper()
	s.eventually(func() error {
		response, err := http.Get("http://" + addr + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != status {
			return fmt.Errorf("/readyz answers %d: %s", response.StatusCode, body)
		}
		return cmp.Or(err, mentions(string(body), words...))
	})
}

// awaitTrouble waits until `eosproc status` has all these words.
func (s *scene) awaitTrouble(words ...string) {
	s.Helper()
	s.eventually(func() error { return mentions(s.operate(0, "status", "--stage", "seq").stdout, words...) })
}

func mentions(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is not in: %s", word, text)
		}
	}
	return nil
}

func TestAStageThatCannotStartSaysWhyAndStartsOnceItCan(t *testing.T) {
	s := newScene(t, bystander+relay)
	addr := s.serveHTTP()
	s.create("other-in", 1)
	in := s.start("a")
	s.expectBystanderWorks()

	why := s.full("in") + " does not exist"
	s.awaitReadyz(addr, http.StatusServiceUnavailable, "stage seq", why)
	s.awaitTrouble("The stage has stopped", why)
	s.must(mentions(in.Log(), `msg="the stage has stopped" stage=seq`))
	_, err := metric(addr, `eosproc_trouble_seconds{kind="stage-stopped",stage="seq",step=""}`)
	s.must(err)

	s.create("in", 1)
	s.send("in", event("a", 1))
	s.expect("out", event("a", 1))
	s.awaitReadyz(addr, http.StatusOK)
	if count, _ := in.entries(); count != 2 {
		t.Errorf("tasks came in %d times, want once for each stage", count)
	}
}

// loseUnreadRecord leaves partition 0 of the source with the record kept, and a deleted one before it.
func (s *scene) loseUnreadRecord(kept *kgo.Record) {
	s.Helper()
	first := s.start("a")
	s.sendAsIs("in", event(string(kept.Key), 1))
	s.awaitNoLag("seq", "in")
	first.stop()
	s.sendAsIs("in", event(string(kept.Key), 2), kept)
	deleted, err := s.admin.DeleteRecords(s.ctx, s.offset("in", 0, kept.Offset))
	s.must(cmp.Or(err, deleted.Error()))
}

func TestLostRecordsStopOneTaskAndAResetNeedsNoRestart(t *testing.T) {
	s := newScene(t, bystander+relay)
	s.create("other-in", 1)
	s.create("in", 2)
	keys := s.keyOnEachOfTwoPartitions()
	s.loseUnreadRecord(event(keys[0], 3))

	s.start("a") // It serves no HTTP, so status has only Kafka to go by.
	s.send("in", event(keys[1], 1))
	s.expect("out", event(keys[0], 1), event(keys[1], 1))
	s.awaitTrouble("Task 0 has stopped", "retention")

	s.operate(0, "reset", "--stage", "seq", "--force", "--dry-run").says("the instances may stay up")
	s.operate(0, "reset", "--stage", "seq", "--force").says("is reset", "go on by themselves")
	s.expect("out", event(keys[0], 1), event(keys[1], 1), event(keys[0], 3))
	s.expectBystanderWorks()
	s.eventually(func() error {
		if status := s.operate(0, "status").stdout; strings.Contains(status, "has stopped") {
			return fmt.Errorf("the trouble is still told: %s", status)
		}
		return nil
	})
}

func (s *scene) keyOnEachOfTwoPartitions() (keys [2]string) {
	for i := 0; keys[0] == "" || keys[1] == ""; i++ {
		key := fmt.Sprint("k", i)
		keys[topic.PartitionOf([]byte(key), 2)] = key
	}
	return keys
}

func TestStatusSaysWhyAProcessHasExited(t *testing.T) {
	s := newScene(t, relay)
	s.create("in", 1)
	s.loseUnreadRecord(event("a", 3))
	s.launch("a", "run").expectFailure("retention")
	s.awaitTrouble("The stage has stopped", "retention", "0 instances")
}

func TestStatusListsAStageWhoseChangelogWasDeleted(t *testing.T) {
	s := newScene(t, bystander+relay)
	addr := s.serveHTTP()
	s.create("other-in", 1)
	s.create("in", 1)
	s.start("a").awaitTasks(2)
	s.remove("seq.changelog")
	s.awaitReadyz(addr, http.StatusServiceUnavailable, "`eosproc reset --clear-state --stage seq`")
	if out := s.operate(1, "status").stdout; !strings.Contains(out, "stage seq: tasks and instances unknown\nPROBLEM: The stage has stopped") {
		t.Errorf("the output lacks the stopped stage:\n%s", out)
	}
	if stages := s.operate(1, "status", "--json").document().Stages; len(stages) != 2 {
		t.Errorf("the JSON has %d of 2 stages", len(stages))
	}
}

func TestADeletedSinkStopsItsStageAndIsNotReplaced(t *testing.T) {
	s := newScene(t, bystander+relay)
	addr := s.serveHTTP()
	s.create("other-in", 1)
	s.create("in", 1)
	in := s.start("a").awaitTasks(2)
	s.remove("out")
	s.awaitReadyz(addr, http.StatusServiceUnavailable, s.full("out")+" was deleted")
	s.expectBystanderWorks()
	s.eventually(func() error {
		if tries := strings.Count(in.Log(), "trying the stage again"); tries < 2 {
			return fmt.Errorf("the stage was tried %d times", tries)
		}
		return nil
	})

	s.create("out", 1)
	s.send("in", event("a", 1))
	s.expect("out", event("a", 1))
	if created := strings.Count(in.Log(), "topic="+s.full("out")+" "); created != 1 {
		t.Errorf("the sink was created %d times", created)
	}
}

func TestARightThatIsGrantedNeedsNoRestart(t *testing.T) {
	needApache(t)
	s := newScene(t, bystander+relay)
	s.withLeastRights(nil)
	s.grant(allow(kadm.OpAll).Topics(s.full("other")).Groups(s.full("other")).TransactionalIDs(s.full("other")).ResourcePatternType(kadm.ACLPatternPrefixed))
	s.create("other-in", 1)
	addr := s.serveHTTP()
	s.start("a").awaitTasks(2)

	denial := kadm.NewACLs().Deny("User:" + user).DenyHosts().Operations(kadm.OpWrite).Topics(s.full("out")).ResourcePatternType(kadm.ACLPatternLiteral)
	s.grant(denial)
	sent := []*kgo.Record{}
	s.eventually(func() error { // The brokers take a moment to learn of a right.
		sent = append(sent, event("a", len(sent)+1))
		s.send("in", sent[len(sent)-1])
		return answers(addr, "/readyz", http.StatusServiceUnavailable)
	})
	s.awaitTrouble("The stage has stopped", "TOPIC_AUTHORIZATION_FAILED") // The least rights allow no note.
	s.expectBystanderWorks()

	_, err := s.admin.DeleteACLs(s.ctx, denial)
	s.must(err)
	s.expect("out", sent...)
}
