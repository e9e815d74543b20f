package page

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/topology/plan"
)

// statusAge is how long one status serves every viewer, which bounds what viewers can cost the cluster.
const statusAge = 900 * time.Millisecond

var errNeedsChangelog = errors.New("an instance that owns a task cannot be asked just now; `eosproc keys` and `eosproc key` say why, and read the keys from Kafka instead")

// watchedStage puts one question at a time to a stage's whole group.
type watchedStage struct {
	options Options
	plan    *plan.Stage

	// lock guards the fields below. It is a channel, so that a request can stop waiting for it.
	lock  chan struct{}
	stage *operate.Stage
	// giveUp ends the question that is being asked.
	giveUp context.CancelCauseFunc
	last   sample
}

// sample is a status, and when it was taken.
type sample struct {
	operate.Status
	Time    time.Time `json:"time"`
	Problem string    `json:"problem,omitempty"`
}

// withoutErrors is what may be shown with no token. An error can quote a login, an expression or a stored entry.
func (s sample) withoutErrors() sample {
	const withheld = "its status cannot be read just now; enter the token to see why"
	if s.Problem != "" {
		s.Problem = withheld
	}
	s.Instances = slices.Clone(s.Instances)
	for i, in := range s.Instances {
		if in.Problem != "" {
			s.Instances[i].Problem = withheld
		}
	}
	return s
}

// askInstances fails rather than read a changelog: a page that polls would do so again and again, with
// the memory and time of a process that has records to work on.
func (s *watchedStage) askInstances(ctx context.Context, ask func(context.Context, *operate.Stage) error) (err error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, s.giveUp = context.WithCancelCause(ctx)
	defer s.giveUp(nil)
	if s.stage == nil {
		options := operate.Options{Token: s.options.Token, Progress: func(phase string, _, _ int64) {
			if phase == "reading state" {
				s.giveUp(errNeedsChangelog)
			}
		}}
		if s.stage, err = operate.Open(ctx, s.options.Plan, s.plan, options); err != nil {
			return err
		}
	}
	if err = ask(ctx, s.stage); errors.Is(context.Cause(ctx), errNeedsChangelog) {
		return errNeedsChangelog
	}
	return err
}

func (s *watchedStage) sample(ctx context.Context) (taken sample) {
	err := s.askInstances(ctx, func(ctx context.Context, stage *operate.Stage) error {
		if time.Since(s.last.Time) > statusAge {
			status, err := stage.Status(ctx)
			if s.last = (sample{Status: status, Time: time.Now()}); err != nil {
				s.last.Problem = text(err.Error())
			}
		}
		taken = s.last
		return nil
	})
	if err != nil {
		return sample{Time: time.Now(), Problem: text(err.Error())}
	}
	return taken
}

func (s *watchedStage) close() {
	s.lock <- struct{}{} // The lock is never released, so that a late request cannot connect again.
	if s.stage != nil {
		s.stage.Close()
	}
}
