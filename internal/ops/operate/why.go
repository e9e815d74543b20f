package operate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/clockwatch"
)

// Why says in one sentence what a key waits for. Both the commands and the status page show it.
func (s *Stage) Why(status KeyStatus) string { return status.why(s.stage.Rules.Steps, time.Now()) }

func (s *KeyStatus) why(steps core.Steps, now time.Time) string {
	parking := slices.IndexFunc(s.Letters, func(l Letter) bool { return l.Parks })
	switch {
	case !s.Known:
		return "the stage has no state for this key"
	case s.Wait == stored.Parked && parking >= 0:
		return s.Letters[parking].describe()
	case s.Wait == stored.Gap && len(s.Missing) > 0:
		return s.whyAtGap(now)
	case s.Wait == stored.Retrying:
		return s.whyRetrying(now)
	case s.Wait == stored.Clock:
		return "an earlier record may still be unread; `eosproc status` names the input that is behind"
	case s.Wait == stored.Busy:
		return s.whyBusy(steps)
	}
	return "the key is not waiting for anything"
}

func (s *KeyStatus) whyAtGap(now time.Time) string {
	why := "missing " + Numbers(s.Missing[0])
	if !s.SkipsAt.IsZero() && now.Sub(s.SkipsAt) >= clockwatch.NoticeablyBehind {
		why += "; skip_gaps_after has passed, but the record may be in unread input: see `eosproc status`"
	}
	return why
}

func (s *KeyStatus) whyRetrying(now time.Time) string {
	next := "the next attempt is in " + Roughly(s.NextAttempt.Sub(now))
	if s.Attempts == 0 { // A postponed record has used up no attempt.
		return fmt.Sprintf("%s: %s", next, s.LastError)
	}
	return fmt.Sprintf("attempt %d failed, and %s: %s", s.Attempts, next, s.LastError)
}

// whyBusy names the steps that the key's first record may be in. The stored record does not say which one
// is running, so these are the steps that can wait, less those whose call has already succeeded.
func (s *KeyStatus) whyBusy(steps core.Steps) string {
	var candidates []string
	for _, step := range steps {
		if step.Concurrency > 0 && len(s.Records) > 0 && !s.Records[0].hasSucceededAt(step.Name) {
			candidates = append(candidates, describeSlowStep(step))
		}
	}
	if len(candidates) == 0 {
		return "its held records are ready, and its task is working through them"
	}
	why := "waiting for " + strings.Join(candidates, ", or ")
	if s.LastError != "" {
		why += "; the last attempt failed: " + s.LastError
	}
	return why
}

func describeSlowStep(step core.Step) string {
	if step.Effects().Opaque {
		return "the Go handler of step " + step.Name
	}
	return "the service that step " + step.Name + " calls"
}

func (r Record) hasSucceededAt(step string) bool {
	return slices.ContainsFunc(r.Calls, func(c calls.Call) bool { return c.Step == step && c.Outcome == stored.Succeeded })
}

// Numbers puts a range of missing sequence numbers into words.
func Numbers(gap [2]int64) string {
	if gap[0] == gap[1] {
		return fmt.Sprintf("number %d", gap[0])
	}
	return fmt.Sprintf("numbers %d to %d", gap[0], gap[1])
}

// Roughly writes a duration with at most two units. A negative one is 0s.
func Roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return max(d, 0).Round(time.Second).String()
}
