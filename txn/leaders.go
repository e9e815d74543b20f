package txn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/trouble"
)

// noteLeaders tells of the inputs whose ends were asked for in vain, unless no broker answers at all. Their tasks would
// not tell, since a fetch outlasts any outage, and their lag stays as it was last heard. cause may be nil.
func (s *stage) noteLeaders(silent []offsets.Partition, cause error) {
	place, allSilent := trouble.OfStage(trouble.LeaderSilent), func(t trouble.Trouble) bool { return t.Kind == trouble.KafkaSilent }
	if len(silent) == 0 || slices.ContainsFunc(s.Troubles.List(), allSilent) {
		s.silentLeaders = time.Time{}
		s.Troubles.Clear(place)
		return
	}
	if s.silentLeaders = cmp.Or(s.silentLeaders, time.Now()); time.Since(s.silentLeaders) < failingAfter {
		return
	}
	cause = cmp.Or(cause, errors.New("no end was given"))
	summary := fmt.Sprintf("No leader answers for %d of this instance's input partitions, such as %s, so they are not read: %v", len(silent), silent[0], cause)
	if s.Troubles.Raise(trouble.Trouble{Place: place, Since: s.silentLeaders, Summary: summary}) {
		s.Log.Error("the leaders of some inputs do not answer, so those are not read", "partitions", len(silent), "error", cause)
	}
}
