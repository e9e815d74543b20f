package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology"
)

type byTopic map[string][]record.Record

func (o byTopic) Add(r *record.Record) { o[r.Topic] = append(o[r.Topic], *r) }

func TestATurnWhoseOutputsCannotFitInMemoryIsADeadLetter(t *testing.T) {
	for value, fits := range map[string]bool{"value": true, "value.small": true, "value.large": false} {
		sink := "{topic: out, value: " + value + "}, "
		plan, err := topology.Parse("t.yaml", []byte("{name: t, kafka: {brokers: b}, stages: [{name: s, source: {topic: in}, sinks: ["+strings.Repeat(sink, 8)+"]}]}"), topology.Options{})
		if err != nil {
			t.Fatal(err)
		}
		rules, written := plan.Stages[0].Rules, byTopic{}
		layout := rules.SingleTask(2 << 20)
		layout.Memory = sinks.Memory{Usable: 4 << 20, Setting: 128 << 20}
		p := core.New(rules, layout, new(memstore.Store), written, stored.Totals{})
		p.SetTime(time.Now())
		p.Receive(decode.Plain(&record.Record{Topic: "in", Key: []byte("k"), Value: []byte(`{"small":1,"large":"` + strings.Repeat("x", 1<<20) + `"}`)}))
		p.Flush()
		outputs, letters := len(written["out"]), written["t.s.dead-letters"]
		if fits && outputs != 8 || !fits && (outputs > 0 || len(letters) != 1 || !strings.Contains(fmt.Sprintf("%s", letters[0].Headers), "set `memory: 140MiB`")) {
			t.Errorf("with %s: %d outputs and %d dead letters", value, outputs, len(letters))
		}
	}
}
