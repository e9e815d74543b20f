//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"syscall"
	"testing"
)

// closedAddr is a loopback port that this test holds and on which nothing listens.
func (s *scene) closedAddr() string {
	s.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	s.must(err)
	s.Cleanup(func() { _ = syscall.Close(socket) })
	s.must(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	s.must(err)
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
}

func TestUnreachableBroker(t *testing.T) {
	s := newScene(t, sequencer)
	addr := s.closedAddr()
	s.kafka = "brokers: " + addr
	s.launch("a", "run").expectFailure(addr, "kafka.brokers")
}

func TestMissingSource(t *testing.T) {
	s := newScene(t, sequencer)
	s.launch("a", "run").expectFailure(s.full("in"), "create")
	for _, topic := range []string{"in", "out", "seq.changelog"} {
		if s.exists(topic) {
			t.Errorf("a start that failed left topic %s behind", topic)
		}
	}
}

func TestMissingTopicsAreListedIfTheyMayNotBeCreated(t *testing.T) {
	s := newScene(t, sequencer)
	s.kafka += "\ncreate_topics: false"
	s.create("in", 2)
	words := []string{"create_topics"}
	missing := []string{"out", "seq.changelog", "seq.inbox", "seq.journal", "seq.dead-letters"}
	for _, topic := range missing {
		words = append(words, s.full(topic))
	}
	s.launch("a", "run").expectFailure(words...)
	for _, topic := range missing {
		if s.exists(topic) {
			t.Errorf("topic %s was created", topic)
		}
	}
}

func TestLockedStateFolder(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	owner := s.start("a").awaitTasks(1)
	s.launch("a", "run").expectFailure("state_dir")

	s.send("in", event("a", 1))
	s.expect("out", event("a", 1))
	if count, _ := owner.entries(); count != 1 {
		t.Errorf("the second process disturbed the folder's owner, whose task came in %d times", count)
	}
}

func TestMeddlingWithAStoppedStageIsRefused(t *testing.T) {
	for name, meddle := range map[string]func(*scene) (words []string){
		"offset lost to retention": func(s *scene) []string {
			s.send("in", event("a", 4), event("a", 5), event("a", 6))
			deleted, err := s.admin.DeleteRecords(s.ctx, s.offset("in", 0, 5))
			s.must(cmp.Or(err, deleted.Error()))
			return []string{s.full("in"), "retention", "eosproc reset"}
		},
		"group offset moved back": func(s *scene) []string {
			s.commit("seq", "in", 0, 1)
			return []string{s.full("seq"), "moved", "eosproc reset"}
		},
		"group offset moved on": func(s *scene) []string {
			s.send("in", event("a", 4), event("a", 5))
			s.commit("seq", "in", 0, 4)
			return []string{s.full("seq"), "moved", "eosproc reset"}
		},
		"source recreated": func(s *scene) []string {
			s.recreate("in", 1)
			s.send("in", event("b", 1), event("b", 2), event("b", 3), event("b", 4), event("a", 4))
			return []string{s.full("in"), "eosproc reset"}
		},
		"changelog recreated": func(s *scene) []string {
			s.recreate("seq.changelog", 1, "cleanup.policy=compact", "max.message.bytes=16777216")
			return []string{s.full("seq.changelog")}
		},
		"changelog recreated and store wiped": func(s *scene) []string {
			s.recreate("seq.changelog", 1, "cleanup.policy=compact", "max.message.bytes=16777216")
			s.wipe("a")
			return []string{s.full("seq.changelog")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, sequencer)
			s.create("in", 1)
			s.send("in", event("a", 1), event("a", 2), event("a", 3))
			first := s.start("a")
			s.awaitNoLag("seq", "in")
			first.stop()

			words := meddle(s)
			s.launch("a", "run").expectFailure(words...)
			s.launch("a", "run").expectFailure(words...) // A supervisor's restart must not get past it.
			s.expect("out", event("a", 1), event("a", 2), event("a", 3))
		})
	}
}
