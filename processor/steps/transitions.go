package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

// StatusField is the state field in which Transitions keeps a key's state.
const StatusField = "status"

// Machine is a state machine that runs for each key.
type Machine struct {
	Event       *expression.Program
	Status      *expression.Program // reads StatusField; it only tells whether that may be secret
	Start       string
	States      map[string]map[string]string // state, event, next state
	PassUnknown bool                         // let through events that no state names
}

// status is one state of a machine.
type status struct {
	name    string
	next    map[string][]byte // by event, the next state's name as JSON
	allowed string            // the events, for messages
}

type transitions struct {
	Machine
	byName, byJSON map[string]*status
	events         map[string]bool
}

// Transitions moves the key's status on, or refuses an event that the status does not allow.
func Transitions(machine Machine) Run {
	t := &transitions{Machine: machine, byName: map[string]*status{}, byJSON: map[string]*status{}, events: map[string]bool{}}
	for name, moves := range machine.States {
		s := &status{name: name, next: map[string][]byte{}, allowed: strings.Join(slices.Sorted(maps.Keys(moves)), ", ")}
		for event, next := range moves {
			s.next[event], t.events[event] = AppendString(nil, next), true
		}
		t.byName[name], t.byJSON[string(AppendString(nil, name))] = s, s
	}
	return t.run
}

func (t *transitions) run(_ context.Context, tx *core.Tx) error {
	event, err := t.Event.Text(tx.Scope())
	if err != nil {
		return core.BadExpression(t.Event, err)
	}
	current := t.status(tx.StateJSON(StatusField))
	if next, ok := current.next[string(event)]; ok {
		tx.SetStateJSON(StatusField, next)
		return nil
	}
	if t.PassUnknown && !t.events[string(event)] {
		return nil
	}
	return core.Refuse(t.refusal(current, event))
}

func (t *transitions) status(stored []byte) *status {
	if s := t.byJSON[string(stored)]; s != nil {
		return s
	}
	// A new key, a final state, or a status that another step wrote in its own spelling.
	name := t.Start
	if stored != nil && json.Unmarshal(stored, &name) != nil {
		name = string(stored)
	}
	if s := t.byName[name]; s != nil {
		return s
	}
	return &status{name: name}
}

func (t *transitions) refusal(s *status, event []byte) error {
	name, what, allowed := fmt.Sprintf("%.100q", s.name), fmt.Sprintf("the event %.100q", event), s.allowed
	if t.byName[s.name] == nil && t.Status.Secret() {
		name = expression.NotShown
	}
	if event == nil {
		what = "a record with no event"
	} else if t.Event.Secret() {
		what = "the event " + expression.NotShown
	}
	if allowed == "" {
		allowed = "no more events"
	}
	return fmt.Errorf("the state %s does not allow %s; it allows %s", name, what, allowed)
}
