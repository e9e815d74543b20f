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
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/plan"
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
	plan   *plan.Plan
	stage  *plan.Stage
	rules  *core.Rules
	client *kgo.Client
	stored *txn.Stored

	// What follows from the topology.
	numberInValue, lastWhenReadsInput bool
	placeMatters                      *bool // see readsPlace
	secretNames                       *regexp.Regexp

	// What Kafka says of the stage.
	now        int64 // when the cut was fixed
	cut        cut
	history    history
	topics     []*sinkTopic
	spellings  *core.Spellings // nil unless the stage has keys from format 1
	done       *core.Withheld  // see withheld
	producers  map[int64]bool  // the ids of the tasks, as far as the changelog still shows them
	partitions map[core.Origin]*sourcePartition
	growths    map[string]*growth // by source
	// unseen is set, to the reason, if records that the audit cannot read may have had turns.
	unseen string

	// What the replay works with, and leaves for the comparison.
	viewed    record.Record    // the input that is being read
	scope     expression.Scope // for one evaluation at a time
	key       keyContext
	notes     []string     // what expectations say, by their number
	assumed   Limit        // counts the records whose fates rest on an assumption, and names one
	expiredID *Discrepancy // a record that must have had its turn, because its id had expired

	inputs, expected, written *spill
}

// Stage audits one stage, running or not, up to its tasks' checkpoints.
func Stage(ctx context.Context, p *plan.Plan, stage *plan.Stage, options Options) (*Report, error) {
	client, err := kafka.Connect(ctx, p.Cluster)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	a := newAudit(p, stage, options)
	a.client, a.stored = client, txn.NewStored(client, p, stage, slog.New(slog.DiscardHandler))
	if err := a.fixCut(ctx); err != nil {
		return nil, err
	}
	a.now = time.Now().UnixMilli()
	if err := a.readHistory(ctx); err != nil {
		return nil, err
	}
	err = a.stored.WithSpellings(ctx, a.cut.agreed, func(spellings *core.Spellings) error {
		a.spellings, a.rules = spellings, a.rules.WithSpellings(spellings)
		return a.compare(ctx)
	})
	if err != nil {
		return nil, err
	}
	a.checkTotals()
	a.checkTakeover(ctx)
	a.conclude()
	return &a.Report, nil
}

func newAudit(p *plan.Plan, stage *plan.Stage, options Options) *audit {
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	sequence := stage.Rules.Order.Sequence
	inValue := sequence != nil && !sequence.Reads().Metadata()
	a := &audit{plan: p, secretNames: secretNames(stage.Rules), stage: stage, rules: stage.Rules, numberInValue: inValue, Options: options, Report: Report{
		Stage: stage.Name, Fates: Fates{DeadLettered: map[core.Reason]int64{}},
		Sinks: []*Sink{}, Discrepancies: []Discrepancy{}, NotAudited: []Limit{}, byKind: map[Kind]int{},
	}}
	a.producers = map[int64]bool{}
	a.partitions, a.growths, a.notes = map[core.Origin]*sourcePartition{}, map[string]*growth{}, []string{""}
	a.lastWhenReadsInput, a.NeverAudited = a.readsOnlyInput(a.rules.Order.LastWhen), neverAudited(a.rules)
	return a
}

func (a *audit) compare(ctx context.Context) error {
	dir, err := os.MkdirTemp(a.TempDir, "eosproc-verify-")
	if err != nil {
		return spillError(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	parts := partsFor(a.cut.totals.Read)
	a.inputs, a.expected, a.written = newSpill(dir, "input", parts), newSpill(dir, "expected", parts), newSpill(dir, "written", parts)
	for _, phase := range []func(context.Context) error{a.readInput, a.readOutput, a.measureSinks, a.replay, a.match} {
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
	return kafka.ReadRanges(ctx, a.plan.Cluster, ranges, func(r *kgo.Record) error {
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
