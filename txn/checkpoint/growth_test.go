package checkpoint

import (
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/order"
)

func TestAResetMergesAgainAndRemembersEarlierGrowths(t *testing.T) {
	var g Growth
	now := time.Unix(1e9, 0)
	for _, step := range []struct {
		reset           bool
		to              int32
		isNew, repeated bool
	}{{false, 3, true, false}, {false, 3, false, false}, {true, 3, true, false}, {true, 4, true, true}} {
		if step.reset {
			g.Settles = 0
		}
		now = now.Add(time.Second)
		g.Note([]order.Growth{{From: 2, To: step.to}}, now)
		isNew := g.Settles == now.Add(producersLearn).UnixMilli()
		if isNew != step.isNew || g.Repeated != step.repeated || g.Settles <= now.UnixMilli() {
			t.Fatalf("after %+v: new is %v, and the checkpoint has %+v", step, isNew, g)
		}
	}
}
