package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/txn"
)

var sampleChecks = []Check{SourceKeys, Strays, Idempotence}

// checkSources makes the checks that read records.
func (e *exam) checkSources(ctx context.Context) {
	for _, stage := range e.plan.Stages {
		past, pastErr := e.past(ctx, stage)
		if txn.IsRefusal(pastErr) {
			e.add(Topics, Fault, "stage "+stage.Name, "its state does not fit, so it refuses to run", pastErr.Error())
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

// past is how far a stage has come.
type past struct {
	agreed      *txn.Agreement
	inputs      map[string]txn.Log
	checkpoints map[int32]*txn.Checkpoint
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
	if p.inputs, err = stored.Inputs(ctx); err == nil {
		p.checkpoints, err = stored.Checkpoints(ctx)
	}
	if err = cmp.Or(stored.Fits(p.agreed), err); err != nil {
		return nil, err
	}
	return p, nil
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
	var oldestUnread []kafka.Range
	for p, b := range bounds {
		subject := fmt.Sprintf("%s/%d", source.name, p)
		switch next, recreated := past.agreed.Next(past.checkpoints[int32(p)], source.name, past.inputs[source.name], int32(p)); {
		case recreated:
			e.add(Topics, Fault, source.name, "it was deleted and recreated, so the stage refuses to run", "choose where to go on with `eosproc reset`")
		case next < b.Start:
			e.add(Retention, Fault, subject, fmt.Sprintf("offsets %d to %d were deleted before the stage read them", next, b.Start-1),
				"send them again if you can, accept the loss with `eosproc reset`, and keep records for longer", e.alter(source.name, keepAWeek))
		case limited && sizeLimit >= 0 && b.Start > 0 && 2*(b.End-next) > b.End-b.Start:
			e.add(Retention, Fault, subject, "the stage has not read half of what retention.bytes keeps",
				"lift the limit until the stage has caught up", e.alter(source.name, "retention.bytes=-1"))
		default:
			// A few offsets, as the first may be a transaction's marker.
			oldestUnread = append(oldestUnread, kafka.Range{Topic: source.name, Partition: int32(p), From: next, To: min(next+16, b.Stable)})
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
				"start or scale up the stage, and keep the records until it has caught up", e.alter(source.name, "retention.ms=-1"))
		}
		return nil
	})
}
