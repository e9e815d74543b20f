package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

var sampleChecks = []Check{SourceKeys, Steps, Strays, Idempotence}

// checkSources makes the checks that read records.
func (e *exam) checkSources(ctx context.Context) {
	for _, stage := range e.plan.Stages {
		past, pastErr := e.past(ctx, stage)
		if txn.IsRefusal(pastErr) {
			e.add(Topics, Fault, "stage "+stage.Name, "its state does not fit, so it refuses to run", pastErr.Error())
		} else if pastErr != nil {
			e.omit("stage "+stage.Name, "its state: "+because(pastErr), Topics)
		} else if past != nil {
			e.checkGroupOffsets(ctx, stage, past)
		}
		if past == nil && pastErr == nil {
			e.checkStart(ctx, stage)
		}
		homes := e.taskCount(stage)
		if past != nil {
			homes = past.agreed.Homes
		}
		for _, name := range stage.Sources {
			bounds, err := e.bounds(ctx, e.topics[name])
			if err != nil {
				e.omit(name, because(err), append(sampleChecks, Retention)...)
				continue
			}
			e.checkSample(ctx, stage, name, bounds, homes)
			if err = pastErr; past != nil {
				err = e.checkLag(ctx, past, e.topics[name], bounds)
			}
			if err != nil {
				e.omit(name, "lag: "+because(err), Retention)
			}
		}
	}
}

// checkStart leaves a request that fails to the checks of access.
func (e *exam) checkStart(ctx context.Context, stage *plan.Stage) {
	if err := txn.NewStored(e.client, e.plan, stage, slog.New(slog.DiscardHandler)).CheckStart(ctx); txn.IsRefusal(err) {
		e.add(Topics, Fault, "stage "+stage.Name, "it cannot begin where its source.start says", err.Error())
	}
}

// past is how far a stage has come.
type past struct {
	agreed      *txn.Agreement
	inputs      map[string]txn.Log
	checkpoints map[int32]*txn.Checkpoint
	stopped     func() bool // no instance has run since before the checkpoints were read
}

// past is nil for a stage that has never run.
func (e *exam) past(ctx context.Context, stage *plan.Stage) (p *past, err error) {
	stored := txn.NewStored(e.client, e.plan, stage, slog.New(slog.DiscardHandler))
	p = new(past)
	if p.agreed, err = stored.Agreement(ctx); errors.Is(err, txn.ErrNeverRan) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	noneRuns := func() bool {
		members, err := stored.Members(ctx)
		return err == nil && len(members) == 0
	}
	noneRan := noneRuns()
	p.stopped = func() bool { return noneRan && noneRuns() }
	if p.inputs, err = stored.Inputs(ctx); err == nil {
		p.checkpoints, err = stored.Checkpoints(ctx)
	}
	if err = cmp.Or(stored.Fits(p.agreed), err); err != nil {
		return nil, err
	}
	return p, nil
}

// checkGroupOffsets finds an offset that someone has moved. A running stage moves them too, and checks them itself.
func (e *exam) checkGroupOffsets(ctx context.Context, stage *plan.Stage, past *past) {
	offsets, err := e.admin.FetchOffsets(ctx, stage.Rules.ID)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		e.omit("group "+stage.Rules.ID, "its offsets: "+because(err), Topics)
	}
	if !past.stopped() {
		return
	}
	offsets.Each(func(o kadm.OffsetResponse) {
		c := past.checkpoints[o.Partition]
		if c == nil || c.Generation != past.agreed.Generation || o.Err != nil || o.At < 0 || !slices.Contains(stage.Sources, o.Topic) {
			return
		}
		if at, known := c.Inputs[o.Topic]; known && at.ID == past.inputs[o.Topic].ID && at.Next != o.At {
			e.add(Topics, Fault, fmt.Sprintf("%s/%d", o.Topic, o.Partition), "someone moved the offset of the group "+stage.Rules.ID+", so the stage refuses to run",
				"go on as before with `eosproc reset`, or from the moved offsets with `eosproc reset --keep-state --to group`")
		}
	})
}

func (e *exam) bounds(ctx context.Context, t *topic) ([]kafka.Bounds, error) {
	if t.missing() {
		return nil, errors.New("it does not exist")
	} else if t.err != nil {
		return nil, t.err
	}
	bounds, err := kafka.ListBounds(ctx, e.client, t.name)
	return bounds[t.name], err
}

// checkLag compares how far the stage is behind with how long its source keeps records.
func (e *exam) checkLag(ctx context.Context, past *past, source *topic, bounds []kafka.Bounds) error {
	sizeLimit, limited := source.settings.number("retention.bytes")
	var oldestUnread []offsets.Range
	for p, b := range bounds {
		subject := fmt.Sprintf("%s/%d", source.name, p)
		switch next, recreated := past.agreed.Next(past.checkpoints[int32(p)], source.name, past.inputs[source.name], int32(p)); {
		case recreated:
			e.add(Topics, Fault, source.name, "it was deleted and recreated, so the stage refuses to run", "choose where to go on with `eosproc reset`")
		case next < b.Start:
			e.add(Retention, Fault, subject, fmt.Sprintf("offsets %d to %d were deleted before the stage read them", next, b.Start-1),
				"send them again if you can, accept the loss with `eosproc reset`, and have the topic's owner keep records for longer")
		case next > b.End:
			e.add(Topics, Fault, subject, fmt.Sprintf("it ends at offset %d, but the stage has read it to %d, and refuses to run", b.End, next),
				"find out how Kafka lost records, and choose where to go on with `eosproc reset`")
		case limited && sizeLimit >= 0 && b.Start > 0 && 2*(b.End-next) > b.End-b.Start:
			e.add(Retention, Fault, subject, "the stage has not read half of what retention.bytes keeps",
				"start or scale up the stage, and have the topic's owner raise retention.bytes until it has caught up")
		default:
			// A few offsets, as the first may be a transaction's marker.
			oldestUnread = append(oldestUnread, offsets.Range{Topic: source.name, Partition: int32(p), From: next, To: min(next+16, b.Stable)})
		}
	}
	kept, expires := source.retention()
	if !expires {
		return nil
	}
	return kafka.ReadRanges(ctx, e.plan.Cluster, oldestUnread, func(r *kgo.Record) error {
		if time.Since(r.Timestamp) > kept/2 {
			e.add(Retention, Fault, fmt.Sprintf("%s/%d", r.Topic, r.Partition),
				fmt.Sprintf("unread records have used up over half of their retention of %v", kept),
				"start or scale up the stage, and have the topic's owner raise retention.ms until it has caught up")
		}
		return nil
	})
}
