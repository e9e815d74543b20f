package operate

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

func TestACommandThatRepeatsAnOldCallIsRefusedBeforeItIsSent(t *testing.T) {
	made := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	held := core.Held{Calls: []calls.Call{{Step: "charge", Outcome: stored.Unknown, Since: made}}}
	for _, status := range []core.KeyStatus{
		{Wait: stored.Retrying, Records: []core.Held{held}},
		{Wait: stored.Parked, Letters: []core.Letter{{Parks: true, Record: held}}},
	} {
		var outline KeyStatus
		answer, _ := json.Marshal(keyStatusOf(status, 0, false))
		if err := json.Unmarshal(answer, &outline); err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			action stored.Action
			age    time.Duration
			force  bool
			want   Outcome
		}{
			{stored.Retry, 23 * time.Hour, false, Planned},
			{stored.Retry, 25 * time.Hour, false, Refused},
			{stored.Retry, 25 * time.Hour, true, Planned},
			{stored.Skip, 25 * time.Hour, false, Planned},
		} {
			o := outline.commands(c.action)[0]
			o.Force = c.force
			if o.checkCalls(made.Add(c.age)); o.Outcome != c.want {
				t.Errorf("%s, %+v: the command is %s", status.Wait, c, o.Outcome)
			}
		}
	}
}
