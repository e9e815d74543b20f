package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/plan"
)

const deadLetterSuffix = ".dead-letters"

// stageBuilder fills in one stage.
type stageBuilder struct {
	*builder
	stage    *plan.Stage
	rules    *core.Rules
	compiler *expression.Compiler

	names      expression.Names // what the next step or sink may read
	stepNames  map[string]*node
	stepCounts map[string]int // by kind
	starts     []start        // of its transitions
	partitions map[string]int32
	firstCall  *node
	hasEffect  bool // a step does something that is visible with no sink
	diverted   bool // an earlier step may take records away, or give them another value
}

func (b *builder) stage() shape {
	rules := &core.Rules{
		Partitioner: partition.Murmur2,
		Order:       core.Order{First: 1},
		Retry:       []time.Duration{time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute},
	}
	s := &stageBuilder{
		builder: b, stage: &plan.Stage{Rules: rules}, rules: rules, compiler: expression.NewCompiler(),
		names:     expression.Names{InTurn: true},
		stepNames: map[string]*node{}, stepCounts: map[string]int{}, partitions: map[string]int32{},
	}
	return object(
		required("name", kafkaName(&s.stage.Name), "The stage's name, unique in the topology. Renaming starts the stage afresh."),
		required("source", s.source(), "The topics to read, as {topic: NAME}."),
		optional("key", s.inputExpression(&rules.Key), "An expression for what order and state are kept for. Default: the Kafka key."),
		optional("state", s.firstValues(), "The values that a new key's state starts with. They are literals, not expressions."),
		optional("steps", listOf("a list of steps, each starting with a dash", s.step), "What to do with each released record, in order."),
		optional("sinks", listOf("a list of sinks, each like `- topic: NAME`", s.stageSink), "The topics to write to."),
		optional("order", s.order(), "The order rule. Default: arrival order."),
		optional("retry", s.retry(), "The waits between a failing step's attempts; [] for none. Default: [1s, 5s, 10s, 30s, 60s]."),
		optional("commit_interval", s.commitInterval(), "The time between commits, or auto, the default."),
		optional("commit_records", integer(&s.stage.CommitRecords, 1, math.MaxInt32),
			"The most input records in one transaction. Default: no such bound."),
		optional("dead_letter", s.deadLetter(), "Where failed records go, and what happens to their keys."),
	).first(s.findStateNames).then(s.finish)
}

func (s *stageBuilder) retry() shape {
	return listOf("a list of durations such as [1s, 5s], or [] for no retries", func() shape {
		return scalar(ofType("string"), wantDuration, func(text string) bool {
			var wait time.Duration
			ok := parseDuration(text, &wait)
			s.rules.Retry = append(s.rules.Retry, wait)
			return ok
		})
	}).first(func(*node) { s.rules.Retry = nil })
}

func (s *stageBuilder) commitInterval() shape {
	return scalar(ofType("string"), "auto, or "+wantDuration, func(text string) bool {
		return strings.EqualFold(text, "auto") || parseDuration(text, &s.stage.CommitInterval)
	})
}

func (s *stageBuilder) deadLetter() shape {
	letters := &s.rules.DeadLetter
	return object(
		optional("topic", s.topic(&letters.Topic), "The dead-letter topic. Default: <name>.<stage>"+deadLetterSuffix+"."),
		optional("then", choice(&letters.Continue, map[string]bool{"park": false, "continue": true}),
			"park, the default, holds the key's later records until an operator acts; continue moves on."),
		optional("spring_headers", boolean(&letters.SpringHeaders), "Also write Spring Kafka's kafka_dlt-* headers. Default: false."),
	)
}

func (s *stageBuilder) finish(n *node) {
	s.rules.ID = s.plan.Name + "." + s.stage.Name
	if s.rules.DeadLetter.Topic == "" {
		s.rules.DeadLetter.Topic = s.rules.ID + deadLetterSuffix
	}
	s.stage.Logic = logicOf(n)
	s.plan.Stages = append(s.plan.Stages, s.stage)
	s.settleStart(n)
	s.noteSecrets(n)
	s.checkName(n.get("name"))
	s.checkStateNames(n)
	s.checkLettersApart(n)
	s.checkLoop(n, "dead letters", s.rules.DeadLetter.Topic, n.get("dead_letter").get("topic"))
	s.checkLoop(n, "stale records", s.rules.Order.StaleTopic, n.get("order").get("stale_topic"))

	if sinks := n.get("sinks"); !s.hasEffect && (sinks == nil || sinks.kind == listNode && len(sinks.children) == 0) {
		n.keyProblem("the stage has no effect", "add sinks, or a call or handler step")
	}
	if source := n.get("source"); s.firstCall != nil && source != nil && source.get("start") == nil {
		source.keyProblem(fmt.Sprintf("a stage with a call (line %d) must say where its source starts", s.firstCall.keyAt.line),
			"add `start: latest`, or `start: earliest` to call the service for the topic's whole history")
	}
}

func (s *stageBuilder) checkName(name *node) {
	if s.stage.Name == "" {
		return
	}
	if first := s.stages[s.stage.Name]; first != nil {
		name.problem(fmt.Sprintf("the stage on line %d is also named %s", first.at.line, name.shown()), "give each stage its own name")
	} else {
		s.stages[s.stage.Name] = name
	}
	if excess := len(s.rules.ID+deadLetterSuffix) - maxNameLength; excess > 0 {
		name.problem("the stage's topics would have names too long for Kafka",
			fmt.Sprintf("shorten the topology's or the stage's name by %d characters", excess))
	}
}

// checkLoop refuses to feed a stage the records that it has just turned away.
func (s *stageBuilder) checkLoop(stage *node, what, topic string, at *node) {
	if at == nil {
		at = stage
	}
	if topic != "" && slices.Contains(s.stage.Sources, topic) {
		at.problem("the stage would read its own "+what+" for ever", "send them to a topic that is not its source")
	}
}

// checkLettersApart keeps failed records from passing for output.
func (s *stageBuilder) checkLettersApart(stage *node) {
	for _, sink := range s.rules.AllSinks() {
		if sink.Topic == s.rules.DeadLetter.Topic {
			cmp.Or(stage.get("dead_letter").get("topic"), stage).problem("the dead-letter topic is also a sink of the stage",
				"give dead letters a topic of their own, or readers will take them for output")
			return
		}
	}
}
