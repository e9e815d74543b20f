package operate

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor"
)

func TestAnOrderThatRepeatsAnOldCallIsRefusedBeforeItIsSent(t *testing.T) {
	made := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	held := processor.Held{Calls: []processor.Call{{Step: "charge", Outcome: processor.Unknown, Since: made}}}
	for _, stored := range []processor.Story{
		{Wait: processor.Retrying, Records: []processor.Held{held}},
		{Wait: processor.Parked, Letters: []processor.Letter{{Parks: true, Record: held}}},
	} {
		var outline Story
		answer, _ := json.Marshal(storyOf(stored, 0, false))
		if err := json.Unmarshal(answer, &outline); err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			action processor.Action
			age    time.Duration
			force  bool
			want   Outcome
		}{
			{processor.Retry, 23 * time.Hour, false, Planned},
			{processor.Retry, 25 * time.Hour, false, Refused},
			{processor.Retry, 25 * time.Hour, true, Planned},
			{processor.Skip, 25 * time.Hour, false, Planned},
		} {
			o := outline.Orders(c.action)[0]
			o.Force = c.force
			if o.CheckCalls(made.Add(c.age)); o.Outcome != c.want {
				t.Errorf("%s, %+v: the order is %s", stored.Wait, c, o.Outcome)
			}
		}
	}
}
