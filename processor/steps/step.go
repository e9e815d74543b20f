package steps

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/turn"
)

// These keys may stand beside a step only if its kind takes them.
const (
	// elseKey is for a kind that may refuse a record.
	elseKey = "else"
	// replacesKey is for a kind whose step name goes into idempotency keys or remembered ids. Such a kind must
	// also set builder.identity.
	replacesKey = "replaces"
	// concurrencyKey is for a kind that may wait, and has no mapping of its own to put the key in.
	concurrencyKey = "concurrency"
)

const (
	defaultConcurrency = "64"
	maxConcurrency     = 65_536
)

// builder fills in one step. It is what a kind's define function works with.
type builder struct {
	// Expressions makes the shapes for the step's expressions, and notes whether they read the record's value.
	*setting.Expressions
	stage *Stage
	step  core.Step

	// identity is set by a kind that takes replacesKey.
	identity *identity
	// namedAfter takes the place of the kind in the step's default name, if it is set.
	namedAfter string

	replaces    string
	concurrency int
}

// candidate is what a step will be if it has the key of one kind.
type candidate struct {
	kind   kind
	runner turn.Runner
	shape  setting.Shape
}

// readStep is the shape of one item under `steps`.
func (s *Stage) readStep() setting.Shape {
	b := &builder{Expressions: s.expressions.Fork(), stage: s}
	candidates := map[string]candidate{}
	var kindFields []setting.Field
	for _, k := range kinds {
		runner, shape := k.define(b)
		candidates[k.name] = candidate{k, runner, shape}
		kindFields = append(kindFields, setting.Optional(k.name, shape, k.summary))
	}
	common := b.commonFields()
	return setting.Object(slices.Concat(kindFields, common)...).Then(func(n *setting.Node) {
		if settings := setting.OnlyOne(n, setting.Keys(kindFields)); settings != nil {
			b.finish(n, candidates[settings.Name])
		} else if hasOnly(n, setting.Keys(common)) { // Any other key was reported as unknown.
			n.Problem("the step does nothing", "add one of: "+strings.Join(setting.Keys(kindFields), ", "))
		}
		// A step that is wrongly of two kinds binds the results of both, so that it causes no further problems.
		for _, child := range n.Children {
			if c, isKind := candidates[child.Name]; isKind {
				s.bind(c.runner.Effects().Reply)
			}
		}
	})
}

func hasOnly(n *setting.Node, keys []string) bool {
	return !slices.ContainsFunc(n.Children, func(child *setting.Node) bool { return !slices.Contains(keys, child.Name) })
}

// commonFields are the keys that stand beside the key of the step's kind.
func (b *builder) commonFields() []setting.Field {
	var sink sinks.Sink
	return []setting.Field{
		setting.Optional("name", stepName(&b.step.Name), "The step's name in errors and in idempotency keys.").
			Otherwise("its kind and its rank among the steps of that kind, as in `call#1`"),
		setting.Optional(replacesKey, stepName(&b.replaces),
			"The name of a step in an earlier version of the topology, whose idempotency keys or ids this step gives up on purpose."),
		setting.Optional("when", b.stage.expressions.Expression(&b.step.When), "The step is skipped unless this expression is true."),
		setting.Optional(elseKey, b.stage.sink(&sink).Called("sink").Then(func(*setting.Node) { b.step.Else = &sink }),
			"The sink that gets the records that the step refuses.").Otherwise("the dead-letter topic"),
		setting.Optional(concurrencyKey, setting.Int(&b.concurrency, 0, maxConcurrency),
			"For how many keys of a task the step runs at once. With 0 it runs on the task's own goroutine, which is fastest if it never waits.").
			Default(defaultConcurrency),
	}
}

func (b *builder) finish(n *setting.Node, chosen candidate) {
	for _, key := range []string{elseKey, replacesKey, concurrencyKey} {
		if own := setting.Keys(chosen.shape.Fields); n.Has(key) && slices.Contains(own, key) {
			n.Get(key).KeyProblem(key+" belongs inside "+chosen.kind.name, "indent it like "+own[0])
		} else {
			setting.Needs(n, key, kindsTaking(key)...)
		}
	}
	if slices.Contains(chosen.kind.takes, concurrencyKey) {
		b.step.Concurrency = b.concurrency
	}
	b.step.Runner = chosen.runner
	b.nameStep(n, chosen.kind.name)
	b.stage.add(b.step, b.ReadsValue)
	if b.identity != nil {
		b.stage.Owners = append(b.stage.Owners, b.owningStep(n, chosen.kind.name))
	}
}

// nameStep counts each kind apart, so that adding a step of another kind changes no idempotency key.
func (b *builder) nameStep(n *setting.Node, kind string) {
	group := rankGroup{kind, b.namedAfter}
	b.stage.ranks[group]++
	if b.step.Name == "" {
		b.step.Name = group.name(b.stage.ranks[group])
	}
	if first := b.stage.named[b.step.Name]; first != nil {
		n.Problem(fmt.Sprintf("the step on line %d has the same name", first.At.Line), "give each step its own name")
	}
	b.stage.named[b.step.Name] = n
}

// rankGroup is the steps that are counted together for their default names.
type rankGroup struct{ kind, namedAfter string }

func (g rankGroup) name(rank int) string {
	switch {
	case g.namedAfter == "":
		return fmt.Sprintf("%s#%d", g.kind, rank)
	case rank == 1:
		return g.namedAfter
	}
	return fmt.Sprintf("%s#%d", g.namedAfter, rank)
}

var defaultStepName = regexp.MustCompile(`^[\w.-]{1,200}#[1-9]\d{0,5}$`)

// stepName also takes the names that steps get by default, such as call#1, so that a step can keep one.
func stepName(dst *string) setting.Shape {
	name := setting.KafkaName(dst)
	return setting.Custom(name.Type, name.Schema, func(n *setting.Node) {
		if n.Kind == setting.Scalar && defaultStepName.MatchString(n.Raw) {
			*dst = n.Raw
		} else {
			name.Read(n)
		}
	})
}
