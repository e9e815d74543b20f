//go:build unix

package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// counter has no order rule that could hide a repeat, and shows its state in every output.
const counter = `
  - name: seq
    source: {topic: @in}
    state: {count: 0}
    steps:
      - set: {count: state.count + 1}
    sinks:
      - topic: @out
        value: {number: value.sequenceNo, count: state.count}
`

// count sends the counter its nth event, and checks all the output so far.
func (s *scene) count(nth int) {
	s.Helper()
	s.send("in", event("a", nth))
	s.expectCounted(nth)
}

func (s *scene) expectCounted(events int) {
	s.Helper()
	var want []*kgo.Record
	for n := 1; n <= events; n++ {
		want = append(want, kgo.KeyStringRecord("a", fmt.Sprintf(`{"number":%d,"count":%d}`, n, n)))
	}
	s.awaitNoLag("seq", "in")
	s.expect("out", want...)
}

// startCounting returns instance "a" of the counter, which has committed one event.
func (s *scene) startCounting() *instance {
	s.Helper()
	s.create("in", 1)
	in := s.start("a")
	s.count(1)
	return in
}

func (s *scene) transactionalID() string { return s.full("seq.0") }

func (s *scene) transaction() (state kadm.DescribedTransaction) {
	s.Helper()
	s.eventually(func() error {
		described, err := s.admin.DescribeTransactions(s.ctx, s.transactionalID())
		state = described[s.transactionalID()]
		return err
	})
	return state
}

func (s *scene) configure(topic, name, value string) {
	s.Helper()
	altered, err := s.admin.AlterTopicConfigs(s.ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, s.full(topic))
	s.must(err)
	s.must(altered[0].Err)
}

func TestTrapFailedProduceCommitsNothing(t *testing.T) {
	needApache(t)
	s := newScene(t, counter+"      - topic: @strict\n")
	s.create("strict", 1, "message.timestamp.before.max.ms=2000")
	s.startCounting().stop()
	stages := s.stages
	// By the end of this interval even a restamped output is too old.
	s.stages += "    commit_interval: 6s\n"
	s.send("in", event("a", 2))
	s.launch("a", "run").expectFailure(s.full("strict"), "message.timestamp.before.max.ms")

	s.stages = stages
	s.configure("strict", "message.timestamp.before.max.ms", "86400000")
	s.start("a")
	s.expectCounted(2)
	if got := len(s.read("strict", 2)); got != 2 {
		t.Errorf("the strict sink has %d records, want 2", got)
	}
}

func TestTrapCompressedInputOverTheTopicLimit(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer)
	s.create("in", 2)
	huge := kgo.KeyStringRecord("a", `{"orderNo":"a","sequenceNo":2,"scan":"`+strings.Repeat("x", 3*defaultLimit)+`"}`)
	producer := s.newClient(kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.GzipCompression()))
	defer producer.Close()
	s.must(s.sendWith(producer, "in", s.astray("in", huge)...))
	first := s.start("a")
	s.awaitNoLag("seq", "in", "seq.inbox")
	first.stop()

	s.wipe("a")
	s.send("in", event("a", 1))
	s.start("a")
	s.expect("out", event("a", 1), huge)
	s.expectLetters("seq", nil)
}

func TestTrapBatchWithNoOutputLeavesNoOpenTransaction(t *testing.T) {
	needApache(t)
	s := newScene(t, strings.Replace(relay, "    sinks:", "    steps:\n      - filter: key == \"wanted\"\n    sinks:", 1))
	s.create("in", 1)
	in := s.start("a").awaitTasks(1)
	s.send("in", event("a", 1))
	s.awaitNoLag("seq", "in")
	if state := s.transaction().State; !strings.HasSuffix(state, "Commit") {
		t.Errorf("the transaction is %s", state)
	}
	if count, _ := in.entries(); count != 1 {
		t.Errorf("the task came in %d times", count)
	}
}

func TestTrapFencedOwnerComesBack(t *testing.T) {
	needApache(t)
	s := newScene(t, counter)
	in := s.startCounting()
	s.eventually(s.initProducer)
	s.count(2)
	in.awaitTasks(2)
}

// A rival that dies is what a late JoinGroup, or a coordinator with an earlier member id, looks like.
func TestTrapStaticMemberFindsItsPlaceTaken(t *testing.T) {
	needApache(t)
	withRival := func(t *testing.T) (s *scene, first, rival *instance) {
		s = newScene(t, counter)
		s.startCounting().stop()
		s.must(os.CopyFS(filepath.Join(s.dir, "copy"), os.DirFS(filepath.Join(s.dir, "a"))))
		first = s.start("a").awaitTasks(1)
		return s, first, s.start("copy").awaitTasks(1)
	}
	t.Run("for a moment", func(t *testing.T) {
		s, _, rival := withRival(t)
		rival.Kill()
		s.count(2)
	})
	t.Run("for good", func(t *testing.T) {
		s, first, _ := withRival(t)
		first.AllowExit()
		first.expectFailure("copy of this state folder")
		s.count(2)
	})
}

// beginPoison leaves a transaction open on the changelog, with a record that no restore could take.
func (s *scene) beginPoison(transactionalID string) *kgo.Client {
	s.Helper()
	client := s.newClient(kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(10*time.Minute))
	s.Cleanup(client.Close)
	s.must(client.BeginTransaction())
	s.must(s.sendWith(client, "seq.changelog", kgo.KeyStringRecord("poison", "\xff")))
	return client
}

func TestTrapChangelogEndsInUncommittedData(t *testing.T) {
	needApache(t)
	for name, leave := range map[string]func(*scene){
		"a marker":                        func(*scene) {},
		"aborted":                         func(s *scene) { s.must(s.beginPoison(s.full("other")).EndTransaction(s.ctx, kgo.TryAbort)) },
		"a dead owner's open transaction": func(s *scene) { s.beginPoison(s.transactionalID()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, counter)
			s.startCounting().stop()
			leave(s)
			s.start("b")
			s.count(2)
		})
	}
}

func TestTrapCommittedStateBehindTheLastStableOffset(t *testing.T) {
	needApache(t)
	s := newScene(t, counter)
	first := s.startCounting()
	blocker := s.beginPoison(s.full("other"))
	s.count(2)
	first.stop()

	s.send("in", event("a", 3))
	end := s.ends("seq.changelog")[0]
	s.start("b")
	s.eventually(func() error {
		if s.ends("seq.changelog")[0] < end+2 {
			return fmt.Errorf("the new owner has committed no barrier")
		}
		return nil
	})
	// A restore that wrongly stopped at the last stable offset would go on during this pause.
	time.Sleep(time.Second)
	s.must(blocker.EndTransaction(s.ctx, kgo.TryAbort))
	s.expectCounted(3)
}

func TestTrapVanishedTombstoneStaysDeleted(t *testing.T) {
	needApache(t)
	s := newScene(t, strings.Replace(sequencer, "value.sequenceNo}",
		`value.sequenceNo, last_when: key == "ghost" && value.sequenceNo == 2, forget_after: 100ms}`, 1))
	s.create("in", 1)
	s.create("seq.changelog", 1, "cleanup.policy=compact", "delete.retention.ms=1000", "segment.ms=200", "min.cleanable.dirty.ratio=0")
	traces := func() (count int) {
		s.must(s.scan("seq.changelog", 0, func(r *kgo.Record) {
			if bytes.Contains(r.Key, []byte("ghost")) {
				count++
			}
		}))
		return count
	}
	var sent []*kgo.Record
	send := func(r *kgo.Record) {
		sent = append(sent, r)
		s.send("in", r)
		s.awaitNoLag("seq", "in")
	}

	away := s.start("away")
	send(event("ghost", 1))
	away.stop()
	if traces() == 0 {
		t.Fatal("the changelog does not name the key")
	}
	other := s.start("other")
	send(event("ghost", 2))
	fillers := 0
	s.eventually(func() error {
		fillers++
		time.Sleep(200 * time.Millisecond)
		if send(event("filler", fillers)); traces() > 0 {
			return fmt.Errorf("the cleaner has not removed the key and its tombstone")
		}
		return nil
	})
	other.stop()

	s.start("away")
	send(event("ghost", 1)) // This is a duplicate to a store that still knows the key.
	s.expect("out", sent...)
}

func TestTrapMissingGroupOffsetsAreRepaired(t *testing.T) {
	needApache(t)
	s := newScene(t, counter)
	s.startCounting().stop()
	s.eventually(func() error {
		deleted, err := s.admin.DeleteGroup(s.ctx, s.full("seq"))
		return cmp.Or(err, deleted.Err)
	})
	s.start("b")
	s.expectCounted(1)
	s.count(2)
}
