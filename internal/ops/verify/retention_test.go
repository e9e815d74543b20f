package verify

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/link"
)

// A stage that is a year old has two inputs of one key. Its sink keeps a week, and lacks the second's output.
func TestAnOldStageMustHaveWhatItWroteOfLate(t *testing.T) {
	const day = 24 * time.Hour
	ago := func(age time.Duration) time.Time { return time.Now().Add(-age) }
	for name, c := range map[string]struct {
		stamps     [2]time.Duration // the inputs' ages
		unread     time.Duration    // the age of a checkpoint from before them, if there is one
		firstStays bool
		want       string
	}{
		"nothing shows when it was written": {stamps: [2]time.Duration{30 * day, 30 * day}},
		"an old checkpoint":                 {stamps: [2]time.Duration{30 * day, 30 * day}, unread: 8 * day},
		"a recent checkpoint":               {stamps: [2]time.Duration{30 * day, 30 * day}, unread: day, want: causeOldTimestamp},
		"a recent input before it":          {stamps: [2]time.Duration{day, 30 * day}, firstStays: true, want: causeOldTimestamp},
		"an earlier output that stays":      {stamps: [2]time.Duration{30 * day, 30 * day}, firstStays: true, want: "removes the oldest first"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := topology.Parse("t.yaml", []byte("name: t\nkafka: {brokers: 'b:1'}\nstages: [{name: s, source: {topic: in}, sinks: [{topic: out}]}]"),
				topology.Options{Offline: true})
			if err != nil {
				t.Fatal(err)
			}
			v := newVerification(p, &link.Stage{Stage: p.Stages[0]}, new(memstore.Store), Options{})
			v.cut = cut{agreed: new(journal.Agreement), tasks: []*task{{}}, before: map[string][]kafka.Bounds{"out": {{Stable: 9}}}}
			v.now, v.history.generationBegan = time.Now().UnixMilli(), ago(365*day).UnixMilli()
			v.spillTo("", 1)
			outputs, inputs := sinkReader{v}, newInputReader(v)
			if c.unread > 0 {
				v.cut.tasks[0].remember(&checkpoint.Checkpoint{Time: ago(c.unread)})
			}
			outputs.list()
			r := &v.sinks[0].retention
			r.known, r.maxBytes, r.keptSince, r.bounds = true, -1, ago(7*day).UnixMilli(), []kafka.Bounds{{Start: 1, End: 9}}
			for i, age := range c.stamps {
				_ = inputs.see(t.Context(), &kgo.Record{Topic: "in", Offset: int64(i), Key: []byte("a"), Value: []byte{byte(i)}, Timestamp: ago(age)})
			}
			if c.firstStays {
				_ = outputs.see(&kgo.Record{Topic: "out", Offset: 1, Key: []byte("a"), Value: []byte{0}})
			}
			v.cut.totals.Released = 2
			if err := v.judge(t.Context()); err != nil {
				t.Fatal(err)
			}
			report := v.report.conclude()
			if c.want == "" && report.Verdict != Partial || c.want != "" && (report.Verdict != Failed || !strings.Contains(report.Discrepancies[0].Detail, c.want)) {
				t.Errorf("got %+v, want %q", report, c.want)
			}
		})
	}
}
