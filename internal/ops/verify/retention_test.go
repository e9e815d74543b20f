package verify

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn"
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
			a := newAudit(p, p.Stages[0], Options{})
			a.cut = cut{agreed: new(txn.Agreement), tasks: []*task{{}}, before: map[string][]kafka.Bounds{"out": {{Stable: 9}}}}
			a.now, a.history.generationBegan = time.Now().UnixMilli(), ago(365*day).UnixMilli()
			if c.unread > 0 {
				a.cut.tasks[0].remember(&txn.Checkpoint{Time: ago(c.unread)})
			}
			a.listSinks()
			r := &a.topics[0].retention
			r.known, r.maxBytes, r.keptSince, r.bounds = true, -1, ago(7*day).UnixMilli(), []kafka.Bounds{{Start: 1, End: 9}}
			a.inputs, a.expected, a.written = newSpill("", "", 1), newSpill("", "", 1), newSpill("", "", 1)
			for i, age := range c.stamps {
				a.keep(&kgo.Record{Topic: "in", Offset: int64(i), Key: []byte("a"), Value: []byte{byte(i)}, Timestamp: ago(age)}, nil)
			}
			if c.firstStays {
				a.addWritten(&kgo.Record{Topic: "out", Offset: 1, Key: []byte("a"), Value: []byte{0}})
			}
			for _, phase := range []func(context.Context) error{a.replay, a.match} {
				if err := phase(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			a.conclude()
			if c.want == "" && a.Verdict != Partial || c.want != "" && (a.Verdict != Failed || !strings.Contains(a.Discrepancies[0].Detail, c.want)) {
				t.Errorf("got %+v, want %q", a.Report, c.want)
			}
		})
	}
}
