package expression

import (
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// typical is an order event of 240 bytes.
var typical = `{"orderNo":"A1000123","eventType":"PAYMENT_SUCCESS","sequenceNo":2,"data":{"merchantId":"m-7","amount":100.00,"note":"` +
	strings.Repeat("x", 77) + `"},"createTime":1767225600123,"retryCount":0}`

type workload struct {
	name        string
	allocations float64
	run         func() error
}

// workloads other than the first find the record already parsed.
func workloads(t fataler) []workload {
	of := func(name string, allocations float64, build func(*Compiler) *Program, run func(*Program, *Scope) error) workload {
		p, s := build(NewCompiler()), scopeOf(typical)
		return workload{name, allocations, func() error { return run(p, s) }}
	}
	source := func(source string) func(*Compiler) *Program {
		return func(c *Compiler) *Program { return compileWith(t, c, source) }
	}
	condition := func(p *Program, s *Scope) error { _, err := p.Bool(s); return err }
	value := func(p *Program, s *Scope) error { _, err := p.Value(s); return err }
	position := func(p *Program, s *Scope) error { _, err := p.Locate(s); return err }
	return []workload{
		keyAndSequence(t),
		of("StartsWith", 0, source(`value.eventType startsWith "PAYMENT_"`), condition),
		of("Equal", 0, source(`value.eventType == "PAYMENT_SUCCESS"`), condition),
		of("In", 0, source(`value.eventType in ["A", "B", "PAYMENT_SUCCESS"]`), condition),
		of("Balance", 0, source(`state.balance + value.data.amount >= 0`), condition),
		of("Object", 1, source(`{order: key, amount: value.data.amount}`), value),
		of("Patch", 1, func(c *Compiler) *Program { return Patch(fields(t, c, "retryCount", "1", "by", "key")) }, value),
		of("PositionOfMillis", 1, source(`value.createTime`), position),
		of("PositionOfTime", 1, source(`"2026-01-01T00:00:00.123Z"`), position),
	}
}

func keyAndSequence(t fataler) workload {
	c, s := NewCompiler(), scopeOf(typical)
	key, number := compileWith(t, c, "value.orderNo"), compileWith(t, c, "value.sequenceNo")
	return workload{"ParseKeyAndSequence", 0, func() error {
		s.Reset(s.Record)
		if _, err := key.Text(s); err != nil {
			return err
		}
		_, err := number.Sequence(s)
		return err
	}}
}

func TestAllocations(t *testing.T) {
	for _, w := range workloads(t) {
		if got := testing.AllocsPerRun(100, func() { datum.Check(w.run()) }); got > w.allocations {
			t.Errorf("%s allocates %v times, want at most %v", w.name, got, w.allocations)
		}
	}
}

func BenchmarkExpressions(b *testing.B) {
	for _, w := range workloads(b) {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				datum.Check(w.run())
			}
		})
	}
}
