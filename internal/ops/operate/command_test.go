package operate

import (
	"encoding/json"
	"strings"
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

func TestASkipSaysWhatItDoesNotUndo(t *testing.T) {
	for outcome, want := range map[stored.Outcome]string{
		stored.Succeeded: "step charge has already acted, which a skip does not undo",
		stored.Unknown:   "step charge may have acted, which a skip does not undo",
		stored.Declined:  "",
	} {
		held := Record{Calls: []calls.Call{{Step: "charge", Outcome: outcome}}}
		for _, status := range []KeyStatus{
			{Wait: stored.Retrying, Records: []Record{held}},
			{Wait: stored.Parked, Letters: []Letter{{Parks: true, Record: held}}},
		} {
			skip, advice := status.commands(stored.Skip)[0], status.advise(Invocation{})
			skip.checkCalls(time.Now())
			if _, advised, _ := strings.Cut(advice[len(advice)-1].Does, "; "); skip.NotUndone != want || advised != want {
				t.Errorf("%s, %s: the command says %q, and the advice %q", status.Wait, outcome, skip.NotUndone, advised)
			}
		}
	}
}
