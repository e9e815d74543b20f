//go:build unix

package integration

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The figures of the limits table in docs/guarantees.md.
const (
	mostRecordBytes = 8<<20 - 32<<10
	mostKeyBytes    = 16 << 10
	mostLevels      = 10_000
	mostPartitions  = 4096

	limitsBudgetMiB = 256
)

// carrying is an event with one more field, and no Kafka key.
func carrying(key string, number int, field string) *kgo.Record {
	return kgo.StringRecord(fmt.Sprintf(`{"orderNo":%q,"sequenceNo":%d,"more":%s}`, key, number, field))
}

func filler(bytes int) string { return `"` + strings.Repeat("x", bytes) + `"` }

// sendSqueezed gets a record far larger than a topic's limit into it, as any compressing producer can.
func (s *scene) sendSqueezed(topic string, records ...*kgo.Record) {
	s.Helper()
	client := s.newClient(kgo.BrokerMaxWriteBytes(256<<20), kgo.ProducerBatchMaxBytes(128<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	defer client.Close()
	for _, r := range records {
		s.must(s.sendWith(client, topic, r))
	}
}

// expectWithinBudget compares the most memory that the process ever had resident with its budget.
func (in *instance) expectWithinBudget() {
	in.s.Helper()
	if runtime.GOOS != "linux" {
		return
	}
	peakMiB := in.PeakMemory() >> 20
	if in.s.Logf("peak resident memory: %d MiB", peakMiB); peakMiB == 0 || peakMiB > limitsBudgetMiB {
		in.s.Errorf("the process has ended, or took more than its %d MiB", limitsBudgetMiB)
	}
}

func TestLimitsOfARecord(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) }
	for name, c := range map[string]struct {
		// key and field make a record that is just within the limit.
		key, field       string
		farKey, farField string
		reason, words    string
	}{
		"size":    {"a", filler(mostRecordBytes - 256), "b", filler(5 * mostRecordBytes), "too-large", "max.message.bytes"},
		"nesting": {"a", nested(mostLevels), "b", nested(200 * mostLevels), "unreadable", fmt.Sprint("more than ", mostLevels, " deep")},
		"key":     {strings.Repeat("a", mostKeyBytes), "0", strings.Repeat("b", 200*mostKeyBytes), "0", "unreadable", fmt.Sprint("limit is ", mostKeyBytes)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, sequencer)
			s.settings = fmt.Sprintf("memory: %dMiB", limitsBudgetMiB)
			s.create("in", 1)
			within, far, first := carrying(c.key, 2, c.field), carrying(c.farKey, 1, c.farField), event(c.key, 1)
			s.sendSqueezed("in", within, far, event("other", 1))
			in := s.start("a")
			s.awaitNoLag("seq", "in") // The early record must go through the stash.
			s.send("in", first)
			s.expect("out", first, kgo.KeySliceRecord(first.Key, within.Value), event("other", 1))

			letters := s.read("seq.dead-letters", 1)
			l := letterOf(letters[0])
			if len(letters) != 1 || !l.isAbout(far) || l.about["reason"] != c.reason || !strings.Contains(l.about["error"], c.words) {
				t.Errorf("%d dead letters, the first %.300v; want one that is %s and says %q", len(letters), l.about, c.reason, c.words)
			}
			if len(far.Value) < mostRecordBytes && string(l.original.Value) != string(far.Value) {
				t.Errorf("the dead letter holds%v", l.original)
			}
			in.expectWithinBudget()
		})
	}
}

func TestLimitOfABatchStopsTheStageAtItsOffset(t *testing.T) {
	s := newScene(t, sequencer)
	s.settings = fmt.Sprintf("memory: %dMiB", limitsBudgetMiB)
	s.create("in", 1)
	s.sendSqueezed("in", carrying("a", 1, filler(100<<20)))
	s.launch("a", "run").expectFailure(s.full("in"), "offset 0", "set `memory: ")
	s.expect("out")
}

func TestTooLittleMemoryDoesNotStartAndNamesWhatWould(t *testing.T) {
	s := newScene(t, sequencer)
	s.settings = "memory: 128MiB"
	s.create("in", 1, "max.message.bytes=41943040")
	s.launch("a", "run").expectFailure(s.full("in"), "Set `memory: 185MiB`")
	if s.exists("seq.changelog") || s.exists("out") {
		t.Error("the stage did not start, but created topics")
	}
	s.settings = "memory: 185MiB"
	s.send("in", event("a", 1))
	s.start("a")
	s.expect("out", event("a", 1))
}

func TestLimitOfPartitions(t *testing.T) {
	if kafka != nil {
		t.Skip("so many partitions would slow the shared broker down")
	}
	s := newScene(t, sequencer)
	s.settings = fmt.Sprintf("memory: %dMiB", limitsBudgetMiB)
	s.create("in", 3*mostPartitions)
	defer s.remove("in")
	s.launch("a", "run").expectFailure(s.full("in"), fmt.Sprint("at most ", mostPartitions))
	if s.exists("seq.changelog") || s.exists("out") {
		t.Error("the stage did not start, but created topics")
	}
}
