package operate

import (
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

func TestWhyNamesWhatTheKeyWaitsFor(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	steps := core.Steps{
		{Name: "check", Runner: turn.NewRunner(turn.Effects{}, nil)},
		{Name: "charge", Runner: turn.NewRunner(turn.Effects{CallsOut: true}, nil), Concurrency: 8},
		{Name: "ship", Runner: turn.NewRunner(turn.Effects{CallsOut: true, Opaque: true}, nil), Concurrency: 8},
	}
	after := func(outcome stored.Outcome, names ...string) []Record {
		var r Record
		for _, name := range names {
			r.Calls = append(r.Calls, calls.Call{Step: name, Outcome: outcome})
		}
		return []Record{r}
	}
	const either = "waiting for the service that step charge calls, or the Go handler of step ship"
	for _, c := range []struct {
		status KeyStatus
		want   string
	}{
		{KeyStatus{Wait: stored.Busy, Records: []Record{{}}}, either},
		{KeyStatus{Wait: stored.Busy, Records: after(stored.Unknown, "charge"), LastError: "503"}, either + "; the last attempt failed: 503"},
		{KeyStatus{Wait: stored.Busy, Records: after(stored.Succeeded, "charge")}, "waiting for the Go handler of step ship"},
		{KeyStatus{Wait: stored.Busy, Records: after(stored.Succeeded, "charge", "ship")}, "its held records are ready, and its task is working through them"},
		{KeyStatus{Wait: stored.Retrying, Attempts: 2, NextAttempt: now.Add(time.Minute), LastError: "503"}, "attempt 2 failed, and the next attempt is in 1m0s: 503"},
		{KeyStatus{Wait: stored.Retrying, NextAttempt: now.Add(-time.Second), LastError: "down"}, "the last attempt failed without using up a retry, and the next attempt is due: down"},
		{KeyStatus{Wait: stored.Retrying, LastError: "401", Step: &core.AtStep{Outage: "the outage"}}, "the outage; the last attempt failed: 401"},
		{KeyStatus{Wait: stored.Busy, Step: &core.AtStep{State: core.StepAwaited, Outage: "the outage"}}, "the outage"},
		{KeyStatus{Wait: stored.Busy, Records: []Record{{}}, Step: &core.AtStep{Name: "ship", Handler: true, State: core.StepRunning}}, "waiting for the Go handler of step ship"},
		{KeyStatus{Wait: stored.Gap, Missing: [][2]int64{{2, 4}}, SkipsAt: now.Add(-time.Second)}, "missing numbers 2 to 4"},
		{
			KeyStatus{Wait: stored.Gap, Missing: [][2]int64{{2, 2}}, SkipsAt: now.Add(-time.Minute)},
			"missing number 2; skip_gaps_after has passed, but the record may be in unread input: see `eosproc status`",
		},
	} {
		c.status.Known = true
		if got := c.status.why(steps, now); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAPlainRetryIsOfferedOnlyIfTheValueWasKept(t *testing.T) {
	for _, value := range []*string{nil, new("{}")} {
		advice := AdviseOn(Letter{Reason: stored.TooLarge, Record: Record{Value: value}}, Invocation{})
		if plain := !strings.Contains(advice[0].Command, "--value"); plain != (value != nil) {
			t.Errorf("with the value %v, the advice is %+v", value, advice)
		}
	}
}
