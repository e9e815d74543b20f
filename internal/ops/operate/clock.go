package operate

import (
	"context"

	"github.com/eosproc/eosproc/txn"
)

// slowestClock returns the clock of the home that is furthest behind, or nil if no running task has one.
func slowestClock(tasks []Task) (slowest *txn.ClockStatus) {
	for _, t := range tasks {
		if t.Clock != nil && t.Phase == txn.Running && (slowest == nil || t.Clock.Behind > slowest.Behind) {
			slowest = t.Clock
		}
	}
	return slowest
}

// StopWaiting tells the stage's clock not to wait for some inputs until they have caught up.
func (s *Stage) StopWaiting(ctx context.Context, inputs []string, dryRun bool) (*txn.Waiver, error) {
	waiver, err := s.PlanWaiver(ctx, inputs, operator())
	if err != nil || dryRun {
		return waiver, err
	}
	return waiver, s.Waive(ctx, waiver)
}
