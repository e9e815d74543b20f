package doctor

import (
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/stored"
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
	totals stored.Totals
	// letter is zero unless the record became a dead letter, which is an output to letterTopic.
	letter      stored.LetterHeaders
	letterTopic string
}

// newTrial stops before the first call or handler, which would act outside this process.
func newTrial(rules *core.Rules) *trial {
	const anySize = 1 << 30 // The size-limits check compares the real ones.
	t := &trial{rules: *rules, layout: rules.SingleTask(anySize), stateful: rules.KeepsState()}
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
	f, now := fate{letterTopic: rules.DeadLetter.Topic}, time.Now()
	p := core.New(rules, t.layout, new(memstore.Store), &f, stored.Totals{})
	p.SetTime(now)
	p.SetClock(now.UnixMilli())
	p.Receive(decode.Plain(r))
	f.totals = p.Totals()
	return f
}

// Add makes a fate the processor's outbox.
func (f *fate) Add(r *record.Record) {
	if r.Topic == f.letterTopic {
		f.letter, _ = stored.ReadLetterHeaders(r.Headers)
	}
}
