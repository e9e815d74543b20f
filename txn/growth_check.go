package txn

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// sourceWidths is the brokers' last answer about the sources' partitions. A stage's tasks share it, so that
// the requests do not multiply with the tasks where every record is a stray.
type sourceWidths struct {
	lock  chan struct{} // held during a request; a wait for a mutex would stop the simulator's clock
	asked time.Time
	found leaders
	err   error
}

func newSourceWidths() *sourceWidths { return &sourceWidths{lock: make(chan struct{}, 1)} }

// since returns an answer that was asked for at earliest or later.
func (w *sourceWidths) since(earliest time.Time, client kmsg.Requestor, sources []string) (leaders, error) {
	w.lock <- struct{}{}
	defer func() { <-w.lock }()
	if w.asked.Before(earliest) {
		w.asked = time.Now()
		w.found, w.err = describeLeaders(context.Background(), client, sources) // one task's end must not fail the others
	}
	return w.found, w.err
}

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
	earliest := now
	if now.Sub(check.asked) < 10*pause { // strays are usual here, so a recent answer will do
		earliest = now.Add(-pause)
	}
	check.strays, check.asked = strays, now
	found, err := s.stage.widths.since(earliest, s.stage.engine.client, s.stage.plan.Sources)
	for _, source := range s.stage.plan.Sources {
		if first := s.stage.agreed.FirstWidth(source); first > 0 && int(first) < len(found.epochs[source]) {
			return cmp.Or(s.stage.refresh(s.stopping), errAgain)
		}
	}
	return err
}
