package topology

import (
	"bytes"
	"maps"
	"slices"

	"github.com/eosproc/eosproc/processor/steps"
)

// start is the first status of one state machine.
type start struct {
	status string
	at     *node
}

func (b *stepBuilder) transitions() shape {
	machine := steps.Machine{States: map[string]map[string]string{}}
	return object(
		required("event", b.expression(&machine.Event), "An expression for the event's name."),
		required("start", nonBlank("the name of a state", &machine.Start), "The state of a new key."),
		required("states", nonEmpty(mapOf("a mapping from states to their events", func() shape { return moves(machine.States) })),
			"For each state, the events that it allows and the state that each leads to."),
		optional("unknown", choice(&machine.PassUnknown, map[string]bool{"reject": false, "pass": true}),
			"What to do with an event that no state names: reject, the default, or pass."),
	).then(func(n *node) {
		machine.Status = b.builtin(n, "state."+steps.StatusField)
		b.run, b.readsValue = steps.Transitions(machine), usesValue(machine.Event)
		b.effects.ChangesState = true
		at := n.get("start")
		if machine.Start == "" || len(machine.States) == 0 {
			return
		}
		b.starts = append(b.starts, start{machine.Start, at})
		if next, listed := machine.States[machine.Start]; !listed {
			at.problem("start names "+at.shown()+", which is not under states", at.choose(machine.Start, slices.Sorted(maps.Keys(machine.States))))
		} else if len(next) == 0 {
			at.problem("the start state allows no event", "list its events under states")
		} else {
			checkTargets(machine, n.get("states"))
		}
	})
}

// checkTargets finds a misspelt target, which would pass for a final state. A state that nothing leads to
// is no problem alone: keys may be in it from an earlier topology, or another step may set it.
func checkTargets(machine steps.Machine, states *node) {
	reached := map[string]bool{}
	reach(machine, machine.Start, reached)
	names := slices.Sorted(maps.Keys(machine.States))
	for _, state := range states.children {
		for _, move := range state.all(mappingNode) {
			target := machine.States[state.name][move.name]
			if _, listed := machine.States[target]; listed {
				continue
			}
			meant := slices.IndexFunc(names, func(name string) bool {
				return isSlip(target, name) && (!reached[name] || isRearranged(target, name))
			})
			if meant >= 0 {
				move.problem(move.shown()+" is not under states, so a key would end there",
					didYouMean(names[meant])+" If it is a final state, list it with no events")
			}
		}
	}
}

func reach(machine steps.Machine, state string, reached map[string]bool) {
	if !reached[state] {
		reached[state] = true
		for _, next := range machine.States[state] {
			reach(machine, next, reached)
		}
	}
}

// moves reads the events of one state. A final state has none.
func moves(states map[string]map[string]string) shape {
	next := map[string]string{}
	events := mapOf("a mapping from events to the states that they lead to", func() shape {
		var status string
		target := nonBlank("the name of a state", &status)
		return shape{target.schema, func(n *node) {
			target.read(n)
			next[n.name] = status
		}}
	})
	final := shape{ofType("null"), func(*node) {}}
	return either(events, nullNode, final).first(func(n *node) { states[n.name] = next })
}

// settleStart makes state.status read as the start state before a key's first event. Machines with
// different starts, each behind its `when`, leave it null instead.
func (s *stageBuilder) settleStart(stage *node) {
	declared := s.rules.State.Get(steps.StatusField)
	agree := true
	for _, start := range s.starts {
		agree = agree && start.status == s.starts[0].status
		if stage.get("state").get(steps.StatusField) != nil && !bytes.Equal(declared, steps.AppendString(nil, start.status)) {
			start.at.problem("start differs from the status under the stage's state", "remove status from state")
		}
	}
	if len(s.starts) > 0 && agree && declared == nil {
		s.addFirstValue(steps.StatusField, steps.AppendString(nil, s.starts[0].status))
	}
}
