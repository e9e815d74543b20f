package topology

import (
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
)

func (s *stageBuilder) order() shape {
	order := &s.rules.Order
	return object(
		optional("sequence", s.inputExpression(&order.Sequence), "An expression for the number that the producer gave the event within its key."),
		optional("first", s.firstNumber(), "A key's first number, or any to adopt the first one seen. Default: 1."),
		optional("skip_gaps_after", duration(&order.SkipGapsAfter), "How long to wait for a missing number. Default: for ever."),
		optional("latest", s.inputExpressions(&order.Latest),
			"An expression for the event's time, version or position, or a list of them. Only newer events are released."),
		optional("stale_topic", s.topic(&order.StaleTopic), "A topic for a copy of each stale record."),
		optional("identity", s.inputExpressions(&order.Identity),
			"An expression, or a list, for what makes two records the same event. Default: the whole value."),
		optional("repeats", choice(&order.DropRepeats, map[string]bool{"compare": false, "drop": true}),
			"compare, the default, drops a repeat only if it is the same event; drop trusts the numbers."),
		optional("last_when", s.expression(&order.LastWhen), "An expression that is true for a key's last event."),
		optional("forget_after", duration(&order.ForgetAfter), "How long to remember a key after its last event. Default: for ever."),
	).then(func(n *node) {
		exclusive(n, "sequence", "latest")
		checkVaries(order.Sequence, n.get("sequence"), "value.sequenceNo")
		checkVaries(order.Latest, n.get("latest"), "value.updatedAt")
		needs(n, "first", "sequence")
		needs(n, "skip_gaps_after", "sequence")
		needs(n, "stale_topic", "latest")
		needs(n, "identity", "sequence", "latest")
		needs(n, "repeats", "sequence", "latest")
		needs(n, "forget_after", "last_when")
		if identity := n.get("identity"); identity != nil && order.DropRepeats {
			identity.keyProblem("identity means nothing with `repeats: drop`, which compares no events", "keep one of them")
		}
	})
}

// checkVaries refuses an order under which every record after a key's first would be a repeat of it.
func checkVaries(program *expression.Program, at *node, example string) {
	if program != nil && program.Reads().Constant() && (at.kind != listNode || len(at.children) > 0) {
		at.problem(at.name+" is the same for every record", "read it from the record, as in "+example+", with no inner quotes")
	}
}

func (s *stageBuilder) firstNumber() shape {
	order := &s.rules.Order
	numberOrAny := schema{"anyOf": []schema{{"type": "integer", "minimum": 0}, {"const": "any"}}}
	return scalar(orVariable(numberOrAny), "a whole number from 0, or any", func(text string) bool {
		if order.AnyFirst = strings.EqualFold(text, "any"); order.AnyFirst {
			return true
		}
		first, err := strconv.ParseInt(text, 10, 64)
		order.First = first
		return err == nil && first >= 0
	})
}

// inputExpression is evaluated before the record's turn, so it sees neither state nor replies.
func (s *stageBuilder) inputExpression(dst **expression.Program) shape {
	return shape{anyScalar, func(n *node) { *dst = s.compile(n, expression.Names{}) }}
}

// inputExpressions is one inputExpression, or a list of them.
func (s *stageBuilder) inputExpressions(dst **expression.Program) shape {
	list := shape{func() schema { return schema{"type": "array", "items": anyScalar()} }, func(n *node) {
		*dst = compileList(n, func(item *node) *expression.Program { return s.compile(item, expression.Names{}) })
	}}
	return either(s.inputExpression(dst), listNode, nonEmpty(list))
}
