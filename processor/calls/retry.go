package calls

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
)

// Call is what an operator sees of one step's call for a held or dead-lettered record. It never shows the reply.
type Call struct {
	Step           string         `json:"step"`
	Outcome        stored.Outcome `json:"outcome"`
	IdempotencyKey string         `json:"idempotency_key,omitempty"`
	// Since is when that key was first used.
	Since   time.Time `json:"since"`
	Handler bool      `json:"handler,omitempty"`
}

// List returns the calls that were made for e, in the order of the steps.
func (n *Notes) List(e *stored.Event) (made []Call) {
	for _, step := range n.Steps {
		if c := e.NoteOf(step.Name); c.Outcome != stored.NotMade {
			made = append(made, Call{c.Step, c.Outcome, c.Key, stored.Time(c.Since), step.Handler})
		}
	}
	return made
}

// KeyLife is how long a service can be expected to remember an idempotency key.
const KeyLife = 24 * time.Hour

// CheckAge returns an error if the retry c would repeat a call whose idempotency key the service may have forgotten,
// unless c has Force. sameState says that the key's state has not changed since the calls were made.
func CheckAge(c *stored.Command, made []Call, sameState bool, now time.Time) error {
	for _, call := range made {
		repeats := call.Outcome == stored.Unknown || call.Outcome == stored.Succeeded && call.Handler && (c.Value != nil || !sameState)
		if repeats && !c.Force && call.Step != c.NewKey && now.Sub(call.Since) > KeyLife {
			return fmt.Errorf("this would repeat the call of step %s, which may have succeeded at %s. Services forget idempotency keys, "+
				"often after 24 hours, so it could take effect twice. Ask the service whether it acted. If it did, skip the record. If not, add --force",
				call.Step, call.Since.Format(time.RFC3339))
		}
	}
	return nil
}

// NotRepeated names the calls that the retry c leaves out because they succeeded. Their replies are about the record
// as it was, which whoever corrects it must know.
func NotRepeated(c *stored.Command, made []Call) string {
	var steps []string
	for _, call := range made {
		if call.Outcome == stored.Succeeded && !call.Handler && call.Step != c.NewKey {
			steps = append(steps, call.Step)
		}
	}
	return strings.Join(steps, ", ")
}

// Revise sets the notes of revised, which is what the retry c makes of the event e. A corrected value must not change
// any idempotency key by itself, so the keys are fixed here from the value as it was.
func (n *Notes) Revise(key []byte, e, revised *stored.Event, c *stored.Command) error {
	var steps []string
	for _, step := range n.Steps {
		if !step.MayCall {
			continue
		}
		if steps = append(steps, step.Name); c.Value != nil || c.NewKey == step.Name {
			revised.SetNote(n.revisedNote(step, key, e, c))
		}
	}
	if c.Value != nil && n.keysHoldIdentity(e) {
		revised.SetNote(stored.CallNote{Step: firstIdentity, Reply: slices.Clone(n.identityInKeys(key, e))})
	}
	switch {
	case c.NewKey == "" || slices.Contains(steps, c.NewKey):
		return nil
	case len(steps) == 0:
		return fmt.Errorf("--new-key names the step %.100q, but the stage has no call or handler", c.NewKey)
	}
	return fmt.Errorf("--new-key names the step %.100q, but the stage's calls and handlers are: %s", c.NewKey, strings.Join(steps, ", "))
}

func (n *Notes) revisedNote(step Step, key []byte, e *stored.Event, c *stored.Command) stored.CallNote {
	note := e.NoteOf(step.Name)
	if note.Key == "" && !step.OwnKey {
		note.Key = n.firstKey(step.Name, key, e)
	}
	if note.Request == [16]byte{} {
		note.Request = Digest(nil) // This differs from any request that is to come.
	}
	if c.NewKey == step.Name {
		return stored.CallNote{Step: step.Name, Key: nextKey(note.Key, nil)}
	}
	return note
}
