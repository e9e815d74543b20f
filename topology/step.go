package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/steps"
)

const (
	defaultConcurrency = 64
	maxConcurrency     = 65_536
	defaultDedupeTime  = day
)

// stepBuilder fills in one step.
type stepBuilder struct {
	*stageBuilder
	step core.Step

	run        steps.Run
	effects    core.Effects
	readsValue bool
	handler    string
	replaces   string
}

func (s *stageBuilder) step() shape {
	b := &stepBuilder{stageBuilder: s}
	var refused core.Sink
	kinds := []field{
		optional("filter", b.filter(), "Drops the record unless this expression is true."),
		optional("require", b.require(), "Rejects the record unless this expression is true."),
		optional("dedupe", b.dedupe(), "Drops a record whose id was already seen for its key."),
		optional("transitions", b.transitions(), "A state machine for each key, kept in state.status."),
		optional("set", b.set(), "Writes fields of the key's state. Every expression sees the state as it was."),
		optional("map", b.mapFields(), "Sets fields of the value, and leaves the rest as they were. A dotted name is a nested field."),
		optional("number", b.number(), "The field of the value that gets the key's next sequence number."),
		optional("call", b.call(), "POSTs to a service, with an Idempotency-Key."),
		optional("handler", b.goHandler(), "The name of a Go function that the binary registered."),
	}
	return object(append(slices.Clone(kinds),
		optional("name", stepName(&b.step.Name), "The step's name in errors and idempotency keys. Default: its kind and rank, as in call#1."),
		optional("replaces", stepName(&b.replaces), "For a call, dedupe or handler: the name of an earlier step whose idempotency keys or ids it gives up on purpose."),
		optional("when", s.expression(&b.step.When), "An expression: the step runs only if it is true."),
		optional("else", s.sink(&refused).then(func(*node) { b.step.Else = &refused }),
			"The sink for records that require, transitions or a handler refuses. Their keys go on."),
		optional("concurrency", integer(&b.step.Concurrency, 0, maxConcurrency),
			"For a handler: how many keys of a task it runs for at once. Default: 64. 0 suits one that never waits."),
	)...).then(func(n *node) { b.finish(n, keysOf(kinds)) })
}

func (b *stepBuilder) finish(n *node, kinds []string) {
	kind := b.kindOf(n, kinds)
	if kind == "" {
		return
	}
	needs(n, "else", "require", "transitions", "handler")
	needs(n, "replaces", "call", "dedupe", "handler")
	if concurrency := n.get("concurrency"); concurrency != nil && kind == "call" {
		concurrency.keyProblem("concurrency belongs inside call", "indent it like url")
	} else {
		needs(n, "concurrency", "handler")
	}
	b.name(n, kind)
	b.step.Runner = core.NewRunner(b.effects, b.run)
	b.rules.Steps = append(b.rules.Steps, b.step)
	if owner, owns := b.owningStep(n, kind); owns {
		b.rules.Owners = append(b.rules.Owners, owner)
	}
	b.noteReads(b.step.When, b.readsValue)
	b.diverted = b.diverted || b.effects.Filters || b.step.Else != nil
	b.hasEffect = b.hasEffect || b.step.Else != nil
	if b.effects.Reply != "" && !slices.Contains(b.names.Bound, b.effects.Reply) {
		b.names.Bound = append(b.names.Bound, b.effects.Reply)
	}
}

func (b *stepBuilder) kindOf(n *node, kinds []string) (kind string) {
	known := 0
	for _, child := range n.children {
		switch {
		case slices.Contains([]string{"name", "replaces", "when", "else", "concurrency"}, child.name):
			known++
		case !slices.Contains(kinds, child.name):
		case kind != "":
			child.keyProblem("one step cannot be both "+kind+" and "+child.name, "start another step with a dash")
		default:
			kind = child.name
		}
	}
	if kind == "" && known == len(n.children) { // otherwise an unknown key was reported
		n.problem("the step does nothing", "add one of: "+strings.Join(kinds, ", "))
	}
	return kind
}

// name counts steps by kind, so that adding a step of another kind keeps the idempotency keys.
func (b *stepBuilder) name(n *node, kind string) {
	if kind == "handler" {
		kind = "handler " + b.handler
	}
	b.stepCounts[kind]++
	switch rank := b.stepCounts[kind]; {
	case b.step.Name != "":
	case b.handler == "":
		b.step.Name = fmt.Sprintf("%s#%d", kind, rank)
	case rank == 1:
		b.step.Name = b.handler
	default:
		b.step.Name = fmt.Sprintf("%s#%d", b.handler, rank)
	}
	if first := b.stepNames[b.step.Name]; first != nil {
		n.problem(fmt.Sprintf("the step on line %d has the same name", first.at.line), "give each step its own name")
	}
	b.stepNames[b.step.Name] = n
}

func (b *stepBuilder) filter() shape {
	return shape{anyScalar, func(n *node) {
		keep := b.compile(n, b.names)
		b.effects = core.Effects{Condition: keep, Filters: true}
		b.run, b.readsValue = steps.Filter(keep), usesValue(keep)
	}}
}

func (b *stepBuilder) require() shape {
	return shape{anyScalar, func(n *node) {
		condition := b.compile(n, b.names)
		b.effects.Condition = condition
		b.run, b.readsValue = steps.Require(condition, strings.Join(strings.Fields(n.raw), " ")), usesValue(condition)
	}}
}

func (b *stepBuilder) dedupe() shape {
	var id *expression.Program
	keep := defaultDedupeTime
	return object(
		required("id", b.tree(&id), "An expression for the event's id, or a list of them."),
		optional("for", duration(&keep), "How long to remember an id. Default: 24h."),
	).then(func(*node) {
		b.run, b.effects.ID, b.effects.Remembers, b.readsValue = steps.Dedupe(id, keep), id, keep, usesValue(id)
	})
}

func (b *stepBuilder) set() shape {
	var fields []expression.Field
	return b.fields(&fields).then(func(*node) {
		b.run, b.effects = steps.Set(fields), core.Effects{ChangesState: true, StoresResults: true}
		for _, field := range fields {
			b.compiler.NoteWrite(field.Value, "state", field.Name)
		}
		b.readsValue = slices.ContainsFunc(fields, func(f expression.Field) bool { return usesValue(f.Value) })
	})
}

func (b *stepBuilder) mapFields() shape {
	var fields []expression.Field
	return b.fields(&fields).then(func(n *node) {
		paths, ok := map[string]bool{}, compiled(fields)
		for _, child := range n.children {
			paths[child.name] = true
		}
		for _, child := range n.children {
			ok = checkPath(child.name, child, paths) && ok
		}
		if b.readsValue = true; ok {
			b.run, b.effects = steps.Map(expression.Patch(fields)), core.Effects{ChangesValue: true, StoresResults: true}
		}
	})
}

// checkPath checks the dotted name of a field of the value, which must not lie inside one of others.
func checkPath(path string, at *node, others map[string]bool) bool {
	names := strings.Split(path, ".")
	switch {
	case slices.Contains(names, "") || len(names) > maxDepth:
		at.keyProblem("this is not the name of a field", "write a name such as total, or a path such as data.total")
		return false
	case len(names) > 1 && names[0] == "value":
		at.keyProblem("a field's path starts inside the value", "leave out `value.`")
		return false
	}
	for depth := 1; depth < len(names); depth++ {
		if outer := strings.Join(names[:depth], "."); others[outer] {
			at.keyProblem(quote(path)+" lies inside "+quote(outer)+", which the step also sets", "keep one of them")
			return false
		}
	}
	return true
}

func (b *stepBuilder) number() shape {
	var name string
	setting := nonBlank("the name of a field", &name)
	return shape{setting.schema, func(n *node) {
		if setting.read(n); name == "" || !checkPath(name, n, nil) {
			return
		}
		counter := steps.ReservedPrefix + name
		stamp := []expression.Field{{Name: name, Value: b.builtin(n, fmt.Sprintf("state[%q]", counter))}}
		if b.readsValue = true; compiled(stamp) {
			patch := expression.Patch(stamp)
			patch.SetSource("number: " + oneLine(n.raw))
			b.run, b.effects = steps.Number(counter, patch), core.Effects{ChangesState: true, ChangesValue: true}
		}
	}}
}

func (b *stepBuilder) goHandler() shape {
	setting := nonBlank("a handler's name", &b.handler)
	return shape{setting.schema, func(n *node) {
		b.hasEffect, b.step.Concurrency = true, defaultConcurrency
		b.effects = core.Effects{ChangesState: true, ChangesValue: true, CallsOut: true, Opaque: true, Filters: true}
		if setting.read(n); b.handler == "" {
			return
		}
		var names []string
		for _, handler := range b.opts.Handlers {
			if handler.Name == b.handler {
				b.run = handler.Run
				return
			}
			names = append(names, handler.Name)
		}
		suggestion := "build your own binary, and pass the handler to cli.Main"
		if len(names) > 0 {
			suggestion = n.choose(b.handler, names)
		}
		n.problem("this binary has no handler named "+n.shown(), suggestion)
	}}
}
