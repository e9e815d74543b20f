package txn

import (
	"cmp"
	"time"
)

// growthCheck is what a session knows of strays, which may be the first sign of a growth.
type growthCheck struct {
	strays int64
	asked  time.Time
}

// checkForGrowth ends the session, without a commit, if its latest strays come from a growth that the stage has
// yet to hear of. A second growth could otherwise bring a key back home ahead of its records in between.
func (s *session) checkForGrowth(now time.Time) error {
	const pause = 100 * time.Millisecond // for a source whose records are strays all the time
	if s.stage.rules.Order.Sequence != nil || len(s.setting.layout.Growths) > 0 {
		return nil
	}
	totals, check := s.processor.Totals(), &s.growthCheck
	strays := totals.Forwarded + totals.Received
	if strays == check.strays || now.Sub(check.asked) < pause {
		return nil
	}
	check.strays, check.asked = strays, now
	found, err := describeLeaders(s.aborted, s.stage.engine.client, s.stage.plan.Sources)
	for _, source := range s.stage.plan.Sources {
		if first := s.stage.agreed.firstWidth(source); first > 0 && int(first) < len(found.epochs[source]) {
			return cmp.Or(s.stage.refresh(s.stopping), errAgain)
		}
	}
	return err
}
