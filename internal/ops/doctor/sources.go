package doctor

import (
	"context"
	"errors"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/txn/fatal"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/setup"
)

var sampleChecks = []Check{SourceKeys, Steps, Strays, Idempotence}

// sourceCheck makes the checks that read records: how far each stage has come, and what its sources hold.
type sourceCheck struct{ *exam }

func (e sourceCheck) run(ctx context.Context) {
	for _, stage := range e.plan.Stages {
		e.checkStage(ctx, offline.Link(e.client, e.plan, stage))
	}
}

func (e sourceCheck) checkStage(ctx context.Context, stage *link.Stage) {
	homes := e.taskCount(stage.Stage)
	progress, progressErr := readProgress(ctx, e.exam, stage)
	switch {
	case errors.Is(progressErr, offline.ErrNeverRan):
		e.checkStart(ctx, stage)
		progressErr = nil
	case fatal.Marked(progressErr):
		e.fault(Topics, "stage "+stage.Name, "its stored state does not fit, so it does not start", progressErr.Error())
	case progressErr != nil:
		e.omit("stage "+stage.Name, "its state: "+because(progressErr), Topics)
	default:
		homes = progress.agreed.Homes
		progress.checkGroupOffsets(ctx)
	}
	for _, name := range stage.Sources {
		bounds, err := e.bounds(ctx, e.topics[name])
		if err != nil {
			e.omit(name, because(err), append(sampleChecks, Retention)...)
			continue
		}
		newSample(e.exam, stage.Rules, name, int32(len(bounds)), homes).check(ctx, bounds)
		if err = progressErr; progress != nil {
			err = progress.checkLag(ctx, e.topics[name], bounds)
		}
		if err != nil {
			e.omit(name, "lag: "+because(err), Retention)
		}
	}
}

// checkStart leaves a request that fails to the checks of access.
func (e sourceCheck) checkStart(ctx context.Context, stage *link.Stage) {
	if err := setup.CheckStart(ctx, stage); fatal.Marked(err) {
		e.fault(Topics, "stage "+stage.Name, "it cannot begin where its source.start says", err.Error())
	}
}

func (e sourceCheck) bounds(ctx context.Context, t *topic) ([]kafka.Bounds, error) {
	if t.missing() {
		return nil, errors.New("it does not exist")
	} else if t.err != nil {
		return nil, t.err
	}
	bounds, err := kafka.ListBounds(ctx, e.client, t.name)
	return bounds[t.name], err
}
