package core

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Call is what is known of one step's call for a held or dead-lettered record. It never shows the reply.
type Call struct {
	Step           string    `json:"step"`
	Outcome        Outcome   `json:"outcome"`
	IdempotencyKey string    `json:"idempotency_key,omitempty"`
	Since          time.Time `json:"since"`             // when that key was first used
	Handler        bool      `json:"handler,omitempty"` // which runs again for another value or state, even if it succeeded
}

var outcomeNames = []string{"not-made", "unknown", "refused", "succeeded"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText writes the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an outcome's name.
func (o *Outcome) UnmarshalText(name []byte) error {
	i := slices.Index(outcomeNames, string(name))
	if i < 0 {
		return fmt.Errorf("%q is not the outcome of a call", name)
	}
	*o = Outcome(i)
	return nil
}

// callsOf lists the calls that were made for e, in the order of the steps.
func (r *Rules) callsOf(e *event) (calls []Call) {
	for i := 0; i < len(r.Steps) && len(e.calls) > 0; i++ {
		if c := e.callOf(r.Steps[i].Name); c.outcome != NotMade {
			calls = append(calls, Call{c.step, c.outcome, c.key, timeOf(c.since), r.Steps[i].isHandler()})
		}
	}
	return calls
}

// IdempotencyKeyLife is how long a service can be expected to remember an idempotency key.
const IdempotencyKeyLife = 24 * time.Hour

// CheckAge refuses a retry that would repeat a call whose idempotency key the service may have forgotten,
// unless c has Force. calls are the record's. inTurn says that its key's state has not changed since.
func (c *Command) CheckAge(calls []Call, inTurn bool, now time.Time) error {
	for _, made := range calls {
		repeats := made.Outcome == Unknown || made.Outcome == Succeeded && made.Handler && (c.Value != nil || !inTurn)
		if repeats && !c.Force && made.Step != c.NewKey && now.Sub(made.Since) > IdempotencyKeyLife {
			return fmt.Errorf("this would repeat the call of step %s, which may have succeeded at %s. Services forget idempotency keys, "+
				"often after 24 hours, so it could take effect twice. Ask the service; then skip the record, or add --force",
				made.Step, made.Since.Format(time.RFC3339))
		}
	}
	return nil
}

// reviseCalls brings the notes of revised, which is what c makes of the record e of key, in line with c.
func (p *Processor) reviseCalls(key []byte, e, revised *event, c *Command) error {
	var steps []string
	for i := range p.rules.Steps {
		step := &p.rules.Steps[i]
		if !step.mayCall() {
			continue
		}
		steps = append(steps, step.Name)
		if c.Value == nil && c.NewKey != step.Name {
			continue
		}
		note := e.callOf(step.Name)
		if note.key == "" && !step.Effects().OwnKey { // or else it would follow from the corrected value
			note.key = p.rules.firstKey(step.Name, key, e)
		}
		if note.request == (digest{}) {
			note.request = digestOf(nil) // unlike any request that is to come
		}
		if c.NewKey == step.Name {
			note = call{step: step.Name, key: nextKey(note.key, nil)}
		}
		revised.note(note)
	}
	if c.Value != nil && p.rules.keysHoldIdentity(e) {
		revised.note(call{step: firstIdentity, reply: slices.Clone(p.rules.identityInKeys(key, e))})
	}
	switch {
	case c.NewKey == "" || slices.Contains(steps, c.NewKey):
		p.prepareCalls(revised)
		return nil
	case len(steps) == 0:
		return fmt.Errorf("--new-key names the step %.100q, but the stage has no call or handler", c.NewKey)
	}
	return fmt.Errorf("--new-key names the step %.100q, but the stage's calls and handlers are: %s", c.NewKey, strings.Join(steps, ", "))
}

// NotRepeated names the calls that a retry by c leaves out because they succeeded, or is empty.
// Their replies are about the record as it was, which whoever corrects it must know.
func (c *Command) NotRepeated(calls []Call) string {
	var steps []string
	for _, made := range calls {
		if made.Outcome == Succeeded && !made.Handler && made.Step != c.NewKey {
			steps = append(steps, made.Step)
		}
	}
	return strings.Join(steps, ", ")
}
