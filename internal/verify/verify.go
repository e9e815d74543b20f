// Package verify audits a stage's committed output against its input. It changes nothing.
//
// It fixes a cut, sorts the input by key into temporary files, and decides each key's turns with order
// rules of its own. The stage's steps then say what each turn must have written, and that is matched with
// the sinks by fingerprint. Where Kafka keeps no trace of what decided a fate, such as how two partitions
// were interleaved, the audit says so and judges nothing.
package verify

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/txn"
)

// Options may all be left out.
type Options struct {
	TempDir  string // the default is the system's
	Progress func(phase string, done, total int64)
}

type audit struct {
	Report
	Options
	cluster plan.Cluster
	stage   *plan.Stage
	others  []*plan.Stage
	rules   *processor.Rules
	client  *kgo.Client
	stored  *txn.Stored

	cut     cut
	history history
	topics  []*sinkTopic
	// unseen is set, to the reason, if records that the audit cannot read may have had turns.
	unseen        string
	numberInValue bool
	placeMatters  *bool // see readsPlace

	inputs, expected, written *spill
}

// Stage audits one stage, running or not, up to its tasks' checkpoints.
func Stage(ctx context.Context, p *plan.Plan, stage *plan.Stage, options Options) (*Report, error) {
	client, err := kafka.Connect(ctx, p.Cluster)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	a := newAudit(stage, options)
	a.cluster, a.client, a.stored = p.Cluster, client, txn.NewStored(client, p, stage, slog.New(slog.DiscardHandler))
	a.others = slices.DeleteFunc(slices.Clone(p.Stages), func(other *plan.Stage) bool { return other == stage })
	if err := a.fixCut(ctx); err != nil {
		return nil, err
	}
	if err := a.readHistory(ctx); err != nil {
		return nil, err
	}
	if err := a.compare(ctx); err != nil {
		return nil, err
	}
	a.checkTotals()
	a.conclude()
	return &a.Report, nil
}

func newAudit(stage *plan.Stage, options Options) *audit {
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	sequence := stage.Rules.Order.Sequence
	inValue := sequence != nil && !mentions(sequence, placeNames)
	return &audit{stage: stage, rules: stage.Rules, numberInValue: inValue, Options: options, Report: Report{
		Stage: stage.Name, Fates: Fates{DeadLettered: map[processor.Reason]int64{}},
		Sinks: []*Sink{}, Discrepancies: []Discrepancy{}, NotAudited: []Limit{}, byKind: map[Kind]int{},
	}}
}

func (a *audit) compare(ctx context.Context) error {
	dir, err := os.MkdirTemp(a.TempDir, "eosproc-verify-")
	if err != nil {
		return spillError(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	parts := partsFor(a.cut.totals.Read)
	a.inputs, a.expected, a.written = newSpill(dir, "input", parts), newSpill(dir, "expected", parts), newSpill(dir, "written", parts)
	for _, phase := range []func(context.Context) error{a.readInput, a.readOutput, a.replay, a.match} {
		if err := cmp.Or(phase(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// read shows the progress of reading ranges.
func (a *audit) read(ctx context.Context, phase string, ranges []kafka.Range, each func(*kgo.Record) error) error {
	var done, total int64
	for _, r := range ranges {
		total += max(r.To-r.From, 0)
	}
	return kafka.ReadRanges(ctx, a.cluster, ranges, func(r *kgo.Record) error {
		if done++; done%4096 == 0 {
			a.Progress(phase, done, total)
		}
		return each(r)
	})
}

func whole(topic string, bounds []kafka.Bounds) (ranges []kafka.Range) {
	for p, b := range bounds {
		ranges = append(ranges, kafka.Range{Topic: topic, Partition: int32(p), From: b.Start, To: b.End})
	}
	return ranges
}
