//go:build unix

package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// expectNoStart demands that the stage does not start, twice over, and has written nothing more.
func (s *scene) expectNoStart(words ...string) {
	s.Helper()
	s.launch("a", "run").expectFailure(words...)
	s.launch("a", "run").expectFailure(words...)
	s.expect("out", kgo.KeyStringRecord("a", `{"number":1,"count":1}`))
}

// settingsOf are right for each of the stage's topics, so that only its id is amiss.
var settingsOf = map[string][]string{
	"seq.changelog": {"cleanup.policy=compact", "max.message.bytes=16777216"},
	"seq.inbox":     {"retention.ms=-1", "max.message.bytes=16777216"},
	"seq.journal":   {"retention.ms=-1"},
}

func TestTrapTopicRecreatedWhileStopped(t *testing.T) {
	needApache(t)
	for _, topic := range []string{"seq.inbox", "seq.journal"} {
		t.Run(topic, func(t *testing.T) {
			s := newScene(t, counter)
			s.startCounting().stop()
			s.recreate(topic, 1, settingsOf[topic]...)
			s.send("in", event("a", 2))
			s.expectNoStart(s.full(topic), "eosproc reset")
		})
	}
}

func TestTrapTopicRecreatedWhileRunning(t *testing.T) {
	needApache(t)
	for _, topic := range []string{"in", "seq.changelog", "seq.inbox", "seq.journal"} {
		t.Run(topic, func(t *testing.T) {
			s := newScene(t, counter)
			in := s.startCounting()
			in.AllowExit()
			s.recreate(topic, 1, settingsOf[topic]...)
			// These records make the old offset exist again.
			if topic == "in" {
				s.send("in", event("b", 1), event("b", 2), event("b", 3))
			}
			in.expectFailure(s.full(topic))
			s.expectNoStart(s.full(topic), "eosproc reset")
		})
	}
}

// The stage stops if it sees the sink missing, and otherwise goes on. Neither way loses a later output.
func TestTrapRecreatedSinkGetsEveryLaterOutput(t *testing.T) {
	needApache(t)
	s := newScene(t, counter)
	in := s.startCounting()
	in.AllowExit()
	s.recreate("out", 1)
	s.send("in", event("a", 2))
	s.eventually(func() error {
		if !in.Running() {
			in.expectFailure(s.full("out"), "deleted")
			in = s.start("a")
		}
		return s.lag("seq", "in")
	})
	s.expect("out", kgo.KeyStringRecord("a", `{"number":2,"count":2}`))
}

func TestTrapNewerFormatIsRefused(t *testing.T) {
	needApache(t)
	for name, c := range map[string]struct{ topic, key, value string }{
		"changelog record": {"seq.changelog", "k", "\x63value"},
		"checkpoint":       {"seq.changelog", "\x00checkpoint", "\x01" + `{"format":99}`},
		"journal":          {"seq.journal", "agreement", `{"format":99}`},
		"store":            {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, counter)
			s.startCounting().stop()
			if c.topic == "" {
				s.must(os.WriteFile(s.store("a", "seq", "0", "format"), []byte("99\n"), 0o600))
			} else {
				s.sendAsIs(c.topic, kgo.KeyStringRecord(c.key, c.value))
			}
			s.send("in", event("a", 2))
			s.expectNoStart("format", "99", "this release reads")
		})
	}
}

func TestTrapChangedMeaningIsRefused(t *testing.T) {
	needApache(t)
	for part, source := range map[string]string{
		"key":         "{topic: @in}\n    key: value.orderNo",
		"order rule":  "{topic: @in}\n    order: {sequence: value.sequenceNo}",
		"partitioner": "{topic: @in, partitioner: crc32}",
	} {
		t.Run(part, func(t *testing.T) {
			s := newScene(t, counter)
			s.startCounting().stop()
			s.send("in", event("a", 2))
			s.stages = strings.Replace(counter, "{topic: @in}", source, 1)
			s.expectNoStart(part+" was", "Change it back", "eosproc reset")

			s.stages = counter
			s.start("a")
			s.expectCounted(2)
		})
	}
}
