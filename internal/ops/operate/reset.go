package operate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/txn/limits"
)

// PlanReset says what a reset would do. Unless this is a dry run, it first makes sure that the stage has stopped.
func (s *Stage) PlanReset(ctx context.Context, request reset.Request, dryRun bool) (*reset.Plan, error) {
	if err := s.awaitStopped(ctx, dryRun); err != nil {
		return nil, err
	}
	request.By = operator()
	return reset.NewPlan(ctx, s.plan, s.stage, request)
}

// Reset carries out a plan that PlanReset made outside a dry run, whatever its hazards.
func (s *Stage) Reset(ctx context.Context, r *reset.Plan) error { return r.Apply(ctx, s.stage) }

// awaitStopped makes sure that no instance commits any more. A member that does not answer may have been
// killed, so it is given time to drop out of the group.
func (s *Stage) awaitStopped(ctx context.Context, dryRun bool) error {
	for deadline := time.Now().Add(limits.SessionTimeout * 3 / 2); ; {
		instances, err := s.instances(ctx)
		switch {
		case err != nil:
			return err
		case dryRun:
			if len(instances) > 0 {
				s.noticeRunning(ctx)
			}
			return nil
		case len(instances) == 0:
			return reset.Fence(ctx, s.stage)
		}
		alive := slices.IndexFunc(instances, func(in Instance) bool { return in.Problem == "" })
		if alive >= 0 || time.Now().After(deadline) {
			return fmt.Errorf("stage %s is running on %s: stop every instance, then reset it", s.Name(), &instances[max(alive, 0)])
		}
		s.notice(fmt.Sprintf("waiting for the consumer group to empty; an instance that was killed stays in it for %v", limits.SessionTimeout))
		if err := pause(ctx); err != nil {
			return err
		}
	}
}
