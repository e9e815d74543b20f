package operate

import (
	"context"
	"time"

	"github.com/eosproc/eosproc/txn"
)

// WaitsForClock says why a key's wait is processor.Clock.
const WaitsForClock = "an earlier record may still be unread, so it waits for the stage's clock"

// overdueAfter is longer than a healthy clock lags.
const overdueAfter = 5 * time.Second

// Overdue says, for a gap that should have been skipped a while ago, why it was not. It is empty for any other.
func (s *Story) Overdue() string {
	if s.SkipsAt.IsZero() || time.Since(s.SkipsAt) < overdueAfter {
		return ""
	}
	return "; its deadline has passed, but the record may be in unread input, which `eosproc status` names"
}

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
