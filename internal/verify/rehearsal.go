package verify

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/memstore"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
)

// rehearsal runs a stage's steps and sinks for the turns that it is given, with no effect anywhere.
type rehearsal struct {
	rules      processor.Rules
	tombstones processor.Tombstones
	processor  *processor.Processor

	stateful, keepsMoreThanIDs bool
	remembers                  time.Duration // the shortest time of a dedupe step

	// Of the last turn.
	outputs     []record.Record
	wentOutside bool
}

var errNotRun = processor.Reject(errors.New("an audit runs no handler"))

func newRehearsal(rules processor.Rules, tombstones processor.Tombstones) *rehearsal {
	r := &rehearsal{rules: rules, tombstones: tombstones, remembers: math.MaxInt64}
	r.rules.Steps = slices.Clone(rules.Steps)
	for i := range r.rules.Steps {
		r.prepare(&r.rules.Steps[i])
	}
	layout := processor.Layout{Homes: 1, Topics: map[string]processor.Topic{}}
	for _, topic := range rules.Written() {
		layout.Topics[topic] = processor.Topic{Partitions: 1, MaxBytes: math.MaxInt32}
	}
	r.processor = processor.New(&r.rules, layout, new(memstore.Store), r, processor.Totals{})
	return r
}

func (r *rehearsal) prepare(step *processor.Step) {
	switch step.Concurrency = 0; step.Kind {
	case "filter", "require", "map":
	case "dedupe":
		r.stateful, r.remembers = true, min(r.remembers, step.Remembers)
	case "transitions", "set", "number":
		r.stateful, r.keepsMoreThanIDs = true, true
	case "call":
		// A call that failed left a dead letter, so this one passed. A step that reads its reply fails.
		step.Run = func(_ context.Context, tx *processor.Tx) error {
			r.wentOutside = true
			tx.Scope().Bind(step.Reply, []byte("unknown"))
			return nil
		}
	default:
		r.stateful, r.keepsMoreThanIDs = true, true
		step.Run = func(context.Context, *processor.Tx) error {
			r.wentOutside = true
			return errNotRun
		}
	}
}

// Add implements processor.Outbox.
func (r *rehearsal) Add(out *record.Record) { r.outputs = append(r.outputs, *out) }

// run returns the counter of the record's fate, or nil if it failed.
func (r *rehearsal) run(in *input, fates *Fates) *int64 {
	r.outputs, r.wentOutside, r.rules.Tombstones = r.outputs[:0], false, ""
	if in.bare {
		r.rules.Tombstones = r.tombstones
	}
	keyed := in.Record
	keyed.Key = in.key
	before := r.processor.Totals()
	r.processor.Receive(&keyed)
	switch after := r.processor.Totals(); {
	case after.Released > before.Released:
		return &fates.Released
	case after.Refused > before.Refused:
		return &fates.Refused
	case after.Filtered > before.Filtered:
		return &fates.Filtered
	case after.Duplicate > before.Duplicate:
		return &fates.Duplicate
	}
	r.outputs = r.outputs[:0]
	return nil
}

// rehearsalRules are the stage's, with no order rule, retry or parking, and with sinks that need no reply.
func (a *audit) rehearsalRules() processor.Rules {
	rules := *a.rules
	rules.Key, rules.Order, rules.NeedsJSON, rules.Retry, rules.DeadLetter.Continue = nil, processor.Order{}, false, nil, true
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

func (a *audit) withoutReplies(sink processor.Sink) processor.Sink {
	for _, part := range []**expression.Program{&sink.When, &sink.Key, &sink.Value} {
		if a.readsReply(*part) {
			*part = nil
		}
	}
	sink.Headers = nil // they are not compared
	return sink
}

func (a *audit) readsReply(program *expression.Program) bool {
	return slices.ContainsFunc(a.rules.Steps, func(step processor.Step) bool {
		return step.Reply != "" && mentions(program, regexp.QuoteMeta(step.Reply))
	})
}

const placeNames = "headers|timestamp|topic|partition|offset"

// readsPlace reports that two records with one value could still have different outputs.
func (a *audit) readsPlace() bool {
	if a.placeMatters == nil {
		a.placeMatters = new(slices.ContainsFunc(a.rules.AllSinks(), func(s processor.Sink) bool {
			return mentions(s.When, placeNames) || mentions(s.Key, placeNames) || mentions(s.Value, placeNames)
		}) || slices.ContainsFunc(a.rules.Steps, func(s processor.Step) bool { return s.Kind == "map" || s.Kind == "set" }))
	}
	return *a.placeMatters
}

// mentions may take a word inside a text for a name, which only makes the audit more careful.
func mentions(program *expression.Program, names string) bool {
	return program != nil && regexp.MustCompile(`(^|[^.\w"])(`+names+`)\b`).MatchString(program.Canonical())
}
