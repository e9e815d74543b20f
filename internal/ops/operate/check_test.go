package operate

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

func TestAnOrderThatRepeatsAnOldCallIsRefusedBeforeItIsSent(t *testing.T) {
	made := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	held := core.Held{Calls: []core.Call{{Step: "charge", Outcome: core.Unknown, Since: made}}}
	for _, stored := range []core.Story{
		{Wait: core.Retrying, Records: []core.Held{held}},
		{Wait: core.Parked, Letters: []core.Letter{{Parks: true, Record: held}}},
	} {
		var outline Story
		answer, _ := json.Marshal(storyOf(stored, 0, false))
		if err := json.Unmarshal(answer, &outline); err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			action core.Action
			age    time.Duration
			force  bool
			want   Outcome
		}{
			{core.Retry, 23 * time.Hour, false, Planned},
			{core.Retry, 25 * time.Hour, false, Refused},
			{core.Retry, 25 * time.Hour, true, Planned},
			{core.Skip, 25 * time.Hour, false, Planned},
		} {
			o := outline.Orders(c.action)[0]
			o.Force = c.force
			if o.CheckCalls(made.Add(c.age)); o.Outcome != c.want {
				t.Errorf("%s, %+v: the order is %s", stored.Wait, c, o.Outcome)
			}
		}
	}
}
