package verify

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/eosproc/eosproc/processor/decode"
	runner "github.com/eosproc/eosproc/processor/turn"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/order"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
)

// dryRun runs a stage's steps and sinks for the turns that it is given, with no effect anywhere.
//
// It is the engine's processor under simpler rules: no order rule, no retry and no parking, so that every record
// has its turn at once. Steps that act outside Kafka have stand-ins, and so has dedupe (steps_dedupe.go).
type dryRun struct {
	*verification
	simple    core.Rules
	processor *core.Processor
	ids       dedupeIDs

	// remembers is set if a turn can depend on its key's earlier ones, by their state or their dedupe ids.
	remembers                  bool
	changesState, changesValue bool
	// waits is set if some step can make a key wait.
	waits bool
	// readsMetadata is set if two records with the same value could still have different outputs.
	readsMetadata bool

	// result is that of the turn which is running.
	result result
}

// result is what the steps and sinks made of a turn.
type result struct {
	// count is the report's count of the turn's fate. It is nil if the turn would make a dead letter of its record.
	count *int64
	// outputs are valid until the next turn.
	outputs []record.Record
	// wentOutside is set if the turn met a call or a handler.
	wentOutside bool
	// problem says why the turn failed.
	problem string
}

func (r *result) failed() bool { return r.count == nil }

func newDryRun(v *verification) *dryRun {
	d := &dryRun{verification: v, simple: *v.stage.Rules, ids: dedupeIDs{verification: v}}
	s := &d.simple
	s.Feeds, s.FedBy = nil, nil
	s.Key, s.Order, s.NeedsJSON, s.Retry, s.DeadLetter.Continue = nil, order.Settings{Kind: order.Arrival}, false, nil, true
	if !s.Tombstones.Admitted() {
		s.Tombstones = ""
	}
	s.Sinks, s.Steps = slices.Clone(s.Sinks), slices.Clone(s.Steps)
	for i, sink := range s.Sinks {
		s.Sinks[i] = withoutReplies(sink)
	}
	for i := range s.Steps {
		d.simplify(&s.Steps[i])
	}
	for _, sink := range v.rules.AllSinks() {
		d.readsMetadata = d.readsMetadata || sink.When.Reads().Metadata() || sink.Key.Reads().Metadata() || sink.Value.Reads().Metadata()
	}
	return d
}

var errNotRun = runner.Reject(errors.New("verify runs no handler"))

// simplify notes a step's effects, and replaces what must not run here.
func (d *dryRun) simplify(step *core.Step) {
	effects := step.Effects()
	d.remembers = d.remembers || effects.ChangesState || effects.DropsRepeats()
	d.changesState, d.changesValue = d.changesState || effects.ChangesState, d.changesValue || effects.ChangesValue
	d.readsMetadata = d.readsMetadata || effects.StoresResults
	d.waits, step.Concurrency = d.waits || step.Concurrency > 0, 0
	if step.Else != nil {
		step.Else = new(withoutReplies(*step.Else))
	}
	switch {
	case effects.DropsRepeats():
		step.Runner = runner.NewRunner(runner.Effects{ID: effects.ID}, d.ids.standIn(step.Name, effects))
	case effects.Opaque || effects.CallsOut:
		step.Runner = runner.NewRunner(effects, func(_ context.Context, tx *runner.Tx) error {
			if d.result.wentOutside = true; effects.Opaque {
				return errNotRun
			}
			// A call that failed left a dead letter, so this one passed. A step that reads its reply will fail.
			tx.Scope().Bind(effects.Reply, []byte("unknown"))
			return nil
		})
	}
}

// withoutReplies leaves out the parts of a sink that need a call's reply, and its headers, which are not compared.
func withoutReplies(sink sinks.Sink) sinks.Sink {
	for _, part := range []**expression.Program{&sink.When, &sink.Key, &sink.Value} {
		if readsReply(*part) {
			*part = nil
		}
	}
	sink.Headers = nil
	return sink
}

func readsReply(program *expression.Program) bool { return len(program.Reads().Bound) > 0 }

// dropState frees the state of the keys so far. It must be called before the first turn.
func (d *dryRun) dropState() {
	layout := d.simple.SingleTask(math.MaxInt32)
	layout.BeganInFormat1 = d.history.beganInFormat1
	d.processor = core.New(&d.simple, layout, new(memstore.Store), d, stored.Totals{})
}

func (d *dryRun) beginKey(mayHaveWaited bool) {
	d.ids.used, d.ids.mayHaveWaited = map[stepID]idUse{}, mayHaveWaited
}

// Add makes a dryRun its processor's outbox.
func (d *dryRun) Add(out *record.Record) { d.result.outputs = append(d.result.outputs, *out) }

func (d *dryRun) run(t *turn) *result {
	d.result = result{outputs: d.result.outputs[:0]}
	d.ids.begin(t)
	// The record gets the stage's key as its Kafka key. A tombstone needs the key's expression too, as a sink
	// that has the same expression can then delete its row.
	keyed := decode.Record{Record: t.Record}
	keyed.Key, d.simple.Key = d.writtenKey(t.input), nil
	if t.Value == nil && d.rules.KeyIsInValue(t.Topic) && d.rules.Tombstones.Admitted() {
		d.simple.Key = d.rules.Key
	}
	if t.wire.Bytes != nil {
		keyed.Wire = &t.wire
	}
	before, r := d.processor.Totals(), &d.result
	d.processor.Receive(&keyed)
	switch after, fates := d.processor.Totals(), &d.report.Fates; {
	case after.Released > before.Released:
		r.count = &fates.Released
	case after.Refused > before.Refused:
		r.count = &fates.Refused
	case after.Filtered > before.Filtered:
		r.count = &fates.Filtered
	case d.ids.repeated: // The stand-in for dedupe rejects a repeat, so the only output is a dead letter.
		r.count, r.outputs = &fates.Duplicate, r.outputs[:0]
		return r
	default:
		for _, letter := range r.outputs {
			about, _ := stored.ReadLetterHeaders(letter.Headers)
			r.problem = about.Problem
		}
		r.outputs = r.outputs[:0]
		return r
	}
	d.ids.keep()
	return r
}
