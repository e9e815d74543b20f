package steps_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology"
)

type discard struct{}

func (discard) Add(*record.Record) {}

// BenchmarkStep times a record through a stage with one step. The case "parse" is the cost that all share.
func BenchmarkStep(b *testing.B) {
	value := []byte(`{"orderNo":"A1","eventType":"PAID","sequenceNo":2,"data":{"merchantId":"m-7","amount":100.00},"createTime":1767225600123}`)
	for _, step := range []struct{ name, yaml string }{
		{"parse", "filter: value.orderNo != nil"},
		{"require", "require: state.n + value.data.amount >= 0"},
		{"set", "set: {n: state.n + value.data.amount}"},
		{"transitions", "transitions: {event: value.eventType, start: A, states: {A: {PAID: B}, B: {PAID: A}}}"},
		{"map", "map: {shop: value.data.merchantId}"},
		{"number", "number: n"},
		{"dedupe", "dedupe: {id: offset}"},
	} {
		b.Run(step.name, func(b *testing.B) {
			p := newProcessor(b, "state: {n: 0}\nsteps:\n- "+step.yaml, topology.Options{}, discard{})
			p.SetTime(time.Now())
			keys := make([][]byte, 100)
			for i := range keys {
				keys[i] = []byte(strconv.Itoa(i))
			}
			b.ReportAllocs()
			r := record.Record{Topic: "in", Value: value}
			for b.Loop() {
				r.Offset++
				r.Key = keys[r.Offset%100]
				if p.Receive(decode.Plain(&r)); r.Offset%10_000 == 0 {
					p.Flush()
				}
			}
			if totals := p.Totals(); totals.Released != r.Offset {
				b.Fatalf("not all were released: %+v", totals)
			}
		})
	}
}

func newProcessor(t testing.TB, settings string, opts topology.Options, outbox batch.Outbox) *core.Processor {
	p, err := topology.Parse("t.yaml", []byte(stage(settings)), opts)
	if err != nil {
		t.Fatal(err)
	}
	layout := core.Layout{Homes: 1, Topics: map[string]sinks.Topic{}}
	for _, topic := range p.Stages[0].Rules.Written() {
		layout.Topics[topic] = sinks.Topic{Partitions: 1, MaxBytes: 1 << 20}
	}
	return core.New(p.Stages[0].Rules, layout, new(memstore.Store), outbox, stored.Totals{})
}
