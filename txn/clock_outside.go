package txn

import (
	"context"
	"time"
)

// Clock works out from Kafka alone how far the stage's clock can go, as an instance would. It serves where
// no instance can be asked, and returns nil for a stage with no deadlines.
func (s *Stored) Clock(ctx context.Context, agreed *Agreement) (*ClockStatus, error) {
	if !s.rules.KeepsTime() {
		return nil, nil
	}
	w := newClockWatch(s.stage, agreed.Generation)
	r, bound := w.survey(ctx)
	if r.failure != nil {
		return nil, r.failure
	}
	// One round cannot pass a busy partition's mark, so a second looks at what was committed meanwhile.
	if bound.Time < r.began && sleep(ctx, markInterval) == nil {
		r, bound = w.survey(ctx)
	}
	status := &ClockStatus{Time: ClockTime(bound.Time), Hold: r.explain(ctx, bound)}
	if bound.Time > 0 {
		status.Behind = (time.Duration(r.began-bound.Time) * time.Millisecond).Seconds()
	}
	return status, ctx.Err()
}
