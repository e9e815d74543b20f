package verify

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/memstore"
)

// rehearsal runs a stage's steps and sinks for the turns that it is given, with no effect anywhere.
type rehearsal struct {
	audit      *audit
	rules      core.Rules
	tombstones core.Tombstones
	processor  *core.Processor

	stateful, keepsMoreThanIDs, waits bool
	ids                               map[stepID]idUse // of the present key

	// Of the last turn.
	turn                  *turn
	outputs               []record.Record
	newIDs                []stepID
	wentOutside, repeated bool
	problem               string // why it failed
}

var errNotRun = processor.Reject(errors.New("an audit runs no handler"))

func (a *audit) newRehearsal(rules core.Rules) *rehearsal {
	r := &rehearsal{audit: a, rules: rules, tombstones: a.rules.Tombstones, ids: map[stepID]idUse{}}
	r.rules.Steps = slices.Clone(rules.Steps)
	for i := range r.rules.Steps {
		r.prepare(&r.rules.Steps[i])
	}
	layout := core.Layout{Homes: 1, BeganInFormat1: a.history.beganInFormat1, Topics: map[string]core.Topic{}}
	for _, topic := range rules.Written() {
		layout.Topics[topic] = core.Topic{Partitions: 1, MaxBytes: math.MaxInt32}
	}
	r.processor = core.New(&r.rules, layout, new(memstore.Store), r, core.Totals{})
	return r
}

func (r *rehearsal) prepare(step *core.Step) {
	r.waits = r.waits || step.Concurrency > 0
	step.Concurrency = 0
	effects := step.Effects()
	r.stateful = r.stateful || effects.ChangesState || effects.DropsRepeats()
	r.keepsMoreThanIDs = r.keepsMoreThanIDs || effects.ChangesState
	switch {
	case effects.DropsRepeats():
		step.Runner = core.NewRunner(core.Effects{ID: effects.ID}, r.dedupe(step.Name, effects))
	case effects.Opaque:
		step.Runner = core.NewRunner(effects, func(context.Context, *processor.Tx) error {
			r.wentOutside = true
			return errNotRun
		})
	case effects.CallsOut:
		// A call that failed left a dead letter, so this one passed. A step that reads its reply fails.
		step.Runner = core.NewRunner(effects, func(_ context.Context, tx *processor.Tx) error {
			r.wentOutside = true
			tx.Scope().Bind(effects.Reply, []byte("unknown"))
			return nil
		})
	}
}

// Add implements core.Outbox.
func (r *rehearsal) Add(out *record.Record) { r.outputs = append(r.outputs, *out) }

// run returns the counter of the record's fate, or nil if it failed.
func (r *rehearsal) run(t *turn, fates *Fates) *int64 {
	r.turn, r.outputs, r.newIDs = t, r.outputs[:0], r.newIDs[:0]
	r.wentOutside, r.repeated, r.rules.Tombstones = false, false, ""
	if r.tombstones != core.DropTombstones {
		r.rules.Tombstones = r.tombstones
	}
	if key := r.audit.rules.Key; t.Value == nil && key.Reads().Value.Any() && r.rules.Tombstones != "" { // so that a sink with the stage's own key is known for one
		r.rules.Key = key
		defer func() { r.rules.Key = nil }()
	}
	keyed := t.Record
	keyed.Key = r.audit.writtenKey(t.input)
	before := r.processor.Totals()
	r.processor.Receive(&keyed)
	var fate *int64
	switch after := r.processor.Totals(); {
	case after.Released > before.Released:
		fate = &fates.Released
	case after.Refused > before.Refused:
		fate = &fates.Refused
	case after.Filtered > before.Filtered:
		fate = &fates.Filtered
	default:
		if r.problem, r.outputs = problemIn(r.outputs), r.outputs[:0]; r.repeated {
			return &fates.Duplicate
		}
		return nil
	}
	r.keepIDs()
	return fate
}

// problemIn returns the error of the dead letter that a failed turn wrote.
func problemIn(letters []record.Record) (problem string) {
	for _, letter := range letters {
		for _, header := range letter.Headers {
			if header.Key == "eosproc.error" {
				problem = string(header.Value)
			}
		}
	}
	return problem
}

// rehearsalRules are the stage's, with no order rule, retry or parking, and with sinks that need no reply.
func (a *audit) rehearsalRules() core.Rules {
	rules := *a.stage.Rules
	rules.Feeds, rules.FedBy = nil, nil
	rules.Key, rules.Order, rules.NeedsJSON, rules.Retry, rules.DeadLetter.Continue = nil, core.Order{}, false, nil, true
	rules.Sinks, rules.Steps = slices.Clone(rules.Sinks), slices.Clone(rules.Steps)
	for i, sink := range rules.Sinks {
		rules.Sinks[i] = a.withoutReplies(sink)
	}
	for i, step := range rules.Steps {
		if step.Else != nil {
			rules.Steps[i].Else = new(a.withoutReplies(*step.Else))
		}
	}
	return rules
}

func (a *audit) withoutReplies(sink core.Sink) core.Sink {
	for _, part := range []**expression.Program{&sink.When, &sink.Key, &sink.Value} {
		if readsReply(*part) {
			*part = nil
		}
	}
	sink.Headers = nil // they are not compared
	return sink
}

func readsReply(program *expression.Program) bool { return len(program.Reads().Bound) > 0 }

// readsPlace reports that two records with one value could still have different outputs.
func (a *audit) readsPlace() bool {
	if a.placeMatters == nil {
		a.placeMatters = new(slices.ContainsFunc(a.rules.AllSinks(), func(s core.Sink) bool {
			return s.When.Reads().Metadata() || s.Key.Reads().Metadata() || s.Value.Reads().Metadata()
		}) || a.rules.Steps.Any(func(e core.Effects) bool { return e.StoresResults }))
	}
	return *a.placeMatters
}
