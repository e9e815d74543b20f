package operate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/processor/core"
)

// Reason is a kind of wait, or the reason for a dead letter. The empty Reason matches all.
type Reason string

// Reasons lists them: first the waits, then the dead letters'.
var Reasons = []Reason{
	"gap", "retry", "parked", "busy", "clock",
	Reason(core.Rejected), Reason(core.Exhausted), Reason(core.TooLarge),
	Reason(core.Conflict), Reason(core.Unreadable), Reason(core.Late),
}

// ParseReason checks a reason's name.
func ParseReason(name string) (Reason, error) {
	if name != "" && !slices.Contains(Reasons, Reason(name)) {
		return "", fmt.Errorf("%q is not a reason; use %s", name, ReasonForms())
	}
	return Reason(name), nil
}

// ReasonForms lists the reasons for a message.
func ReasonForms() string {
	var waits, ofLetters []string
	for _, r := range Reasons {
		if r.OfLetter() {
			ofLetters = append(ofLetters, string(r))
		} else {
			waits = append(waits, string(r))
		}
	}
	return fmt.Sprintf("a kind of wait (%s) or the reason for a dead letter (%s)", strings.Join(waits, ", "), strings.Join(ofLetters, ", "))
}

// Wait returns the wait that r names, or NotWaiting.
func (r Reason) Wait() (wait core.Wait) {
	if wait.UnmarshalText([]byte(r)) != nil {
		return core.NotWaiting
	}
	return wait
}

// OfLetter reports that r is a dead letter's reason.
func (r Reason) OfLetter() bool { return r != "" && r.Wait() == core.NotWaiting }

func (r Reason) takes(l Letter) bool {
	return r == "" || r == Reason(l.Reason) || r.Wait() == core.Parked && l.Parks
}
