package clockwatch

import (
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
)

func TestAWaiverLastsUntilEveryStageThatReadsItsInputHasCaughtUp(t *testing.T) {
	const input, behind, ahead = "shared/0", 900, 1100
	w := waivers{until: map[string]time.Time{input: time.UnixMilli(1000)}, caughtUp: map[string]bool{}}
	for _, round := range []struct {
		earlier, later int64
		ends           bool
	}{{ahead, behind, false}, {behind, ahead, false}, {ahead, ahead, true}} {
		w.apply(clock.Bound{Time: round.earlier}, input, clock.Bound{})
		w.apply(clock.Bound{Time: round.later}, input, clock.Bound{})
		if ending := w.takeCaughtUp(); (len(ending) > 0) != round.ends {
			t.Errorf("after the round %+v, these waivers end: %v", round, ending)
		}
	}
}
