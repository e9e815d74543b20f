//go:build unix

package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var alters = regexp.MustCompile(`--alter|--execute| abort |forceTerminate| upgrade `)

// expectNoCommandAltersOthers demands that only the stage's own topics are changed by what can be pasted.
func (s *scene) expectNoCommandAltersOthers(e examination) {
	s.Helper()
	for _, f := range e.Findings {
		for _, command := range f.Commands {
			if alters.MatchString(command) && !strings.Contains(command, s.full("seq.")) {
				s.Errorf("doctor offers: %s", command)
			}
		}
	}
}

func TestDoctorLeavesAHealthyTransactionAlone(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer)
	s.create("in", 1)
	upstream := s.newClient(kgo.TransactionalID(s.full("upstream")), kgo.TransactionTimeout(10*time.Minute))
	defer upstream.Close()
	s.must(upstream.BeginTransaction())
	s.must(s.sendWith(upstream, "in", event("a", 1)))
	s.eventually(func() error {
		e := s.doctor()
		if s.expectNoCommandAltersOthers(e); e.status != 0 {
			t.Fatalf("doctor finds a fault: %+v", e.Findings)
		}
		return e.lacks([]string{"hanging-transactions warning", s.full("upstream"), "of the 10m0s that it may take"})
	})
}

func TestDoctorLeavesOthersTopicsAlone(t *testing.T) {
	s := newScene(t, relay+"    dead_letter: {topic: @table}\n")
	s.create("in", 1, "cleanup.policy=compact,delete", "retention.ms=3600000")
	s.create("table", 1, "cleanup.policy=compact")
	s.create("out", 1, "max.message.bytes=2000")
	e := s.doctor()
	s.expectNoCommandAltersOthers(e)
	s.must(e.lacks(
		[]string{"cleanup-policy warning", s.full("in"), "read a topic that is not compacted"},
		[]string{"cleanup-policy fault", s.full("table"), "dead_letter.topic"},
		[]string{"retention warning", "the topic's owner"},
		[]string{"size-limits warning", s.full("out"), "the topic's owner"},
	))
}

func TestDoctorBlamesNoHashForAGrowth(t *testing.T) {
	s := newScene(t, relay)
	send := func(round int) {
		var records []*kgo.Record
		for i := range 50 {
			records = append(records, event(fmt.Sprint("order-", i), round))
		}
		s.send("in", records...)
	}
	s.create("in", 2)
	send(1)
	s.grow("in", 3)
	send(2)
	s.grow("in", 7)
	send(3)
	s.operate(0, "doctor").says("strays ok")
}

func TestDoctorFaultsASourceThatTheStageCannotRead(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		value    []byte
		want     string
	}{
		"not JSON":    {"steps: [{filter: value.paid}]", []byte("\x00\x00\x00\x00\x07avro"), "source-keys fault"},
		"tombstones":  {"order: {sequence: value.n}", nil, "source-keys fault"},
		"no identity": {"order: {sequence: value.n, identity: value.id}", []byte(`{"n":1}`), "source-keys fault"},
		"no field":    {"steps: [{dedupe: {id: value.id}}]", []byte(`{"n":1}`), "steps fault"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, relay+"    "+c.settings+"\n")
			s.create("in", 1)
			s.send("in", &kgo.Record{Key: []byte("a"), Value: c.value})
			s.operate(1, "doctor").says(c.want, "1 of the newest 1")
		})
	}
}

func TestDoctorFindsAMovedGroupOffset(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.send("in", event("a", 1), event("a", 2))
	s.runToTheEnd()
	s.operate(0, "doctor").says("topics ok")
	s.commit("seq", "in", 0, 1)
	s.operate(1, "doctor").says("topics fault", "someone moved the offset")
	s.operate(0, "reset")
	s.operate(0, "doctor").says("topics ok")
}
