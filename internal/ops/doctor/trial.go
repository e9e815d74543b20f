package doctor

import (
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/memstore"
)

// trial puts records through the engine's own processor, each as if it were its key's first, and keeps
// nothing. So doctor cannot come to disagree with the stage about what is readable.
type trial struct {
	rules  core.Rules
	layout core.Layout
	// untried names the first step that is left out with all that follows it. It is empty if all are tried.
	untried string
	// stateful is set if a record may fare otherwise with its key's real state.
	stateful bool
}

// fate is what became of one record.
type fate struct {
	totals core.Totals
	// reason and problem are those of its dead letter, if it has one in the topic letters.
	reason           core.Reason
	problem, letters string
}

// newTrial stops before the first call or handler, which would act outside this process.
func newTrial(rules *core.Rules) *trial {
	const anySize = 1 << 30 // The size-limits check compares the real ones.
	t := &trial{rules: *rules, layout: core.Layout{Homes: 1, Topics: map[string]core.Topic{}}}
	for _, topic := range rules.Written() {
		t.layout.Topics[topic] = core.Topic{Partitions: 1, MaxBytes: anySize}
	}
	t.stateful = rules.KeepsState()
	if i := slices.IndexFunc(rules.Steps, func(s core.Step) bool { return s.Effects().CallsOut }); i >= 0 {
		t.rules.Steps, t.rules.Sinks, t.untried = rules.Steps[:i], nil, rules.Steps[i].Name
	}
	return t
}

func (t *trial) try(r *record.Record) fate {
	f := t.tryUnder(&t.rules, r)
	if f.totals.Held > 0 { // It waits for its key's earlier numbers.
		first := t.rules
		first.Order.AnyFirst = true
		return t.tryUnder(&first, r)
	}
	return f
}

func (t *trial) tryUnder(rules *core.Rules, r *record.Record) fate {
	f, now := fate{letters: rules.DeadLetter.Topic}, time.Now()
	p := core.New(rules, t.layout, new(memstore.Store), &f, core.Totals{})
	p.SetTime(now)
	p.SetClock(now.UnixMilli())
	p.Receive(r)
	f.totals = p.Totals()
	return f
}

// Add makes a fate the processor's outbox.
func (f *fate) Add(r *record.Record) {
	if r.Topic != f.letters {
		return
	}
	for _, h := range r.Headers { // the letter's own come last
		switch h.Key {
		case "eosproc.reason":
			f.reason = core.Reason(h.Value)
		case "eosproc.error":
			f.problem = string(h.Value)
		}
	}
}
