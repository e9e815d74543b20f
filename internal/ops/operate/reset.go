package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/txn/limits"
)

// errHazards stops a reset that would lose records, give them a second effect, or leave keys waiting for ever.
var errHazards = errors.New("nothing was reset, because of the risks above; choose other offsets with --to, or accept the risks with --force")

// ResetOptions say how far a reset goes.
type ResetOptions struct {
	Force, DryRun bool
	// Tell gets the plan before anything changes.
	Tell func(*reset.Plan)
}

// Reset moves a stopped stage. It returns the plan if it got that far, also with an error.
func (s *Stage) Reset(ctx context.Context, request reset.Request, options ResetOptions) (*reset.Plan, error) {
	if err := s.awaitStopped(ctx, options.DryRun); err != nil {
		return nil, err
	}
	request.By = operator()
	r, err := reset.NewPlan(ctx, s.plan, s.stage, request)
	if err != nil {
		return nil, err
	}
	if options.Tell != nil {
		options.Tell(r)
	}
	switch {
	case len(r.Hazards) > 0 && !options.Force:
		return r, errHazards
	case options.DryRun:
		return r, nil
	}
	return r, r.Apply(ctx, s.stage)
}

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
				s.notice("the stage is running, so these offsets will change; stop every instance before the real reset")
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
