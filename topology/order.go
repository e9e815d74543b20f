package topology

import (
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/setting"
	rule "github.com/eosproc/eosproc/processor/order"
)

func (s *stageBuilder) order() setting.Shape {
	order := &s.rules.Order
	return setting.Object(
		setting.Optional("sequence", s.expressions.BeforeTurn().Expression(&order.Sequence), "An expression for the number that the producer gave the event within its key."),
		setting.Optional("first", s.firstNumber(), "A key's first number, or any to adopt the first one seen.").Default("1"),
		setting.Optional("skip_gaps_after", setting.Duration(&order.SkipGapsAfter), "How long to wait for a missing number.").Otherwise("for ever"),
		setting.Optional("latest", s.expressions.BeforeTurn().ExpressionOrList(&order.Latest),
			"An expression for the event's time, version or position, or a list of them. Only newer events are released."),
		setting.Optional("stale_topic", s.topic(&order.StaleTopic), "A topic for a copy of each stale record."),
		setting.Optional("identity", s.expressions.BeforeTurn().ExpressionOrList(&order.Identity),
			"An expression, or a list, for what makes two records the same event.").Otherwise("the whole value"),
		setting.Optional("repeats", setting.Choice(&order.DropRepeats, map[string]bool{"compare": false, "drop": true}),
			"compare, the default, drops a repeat only if it is the same event; drop trusts the numbers."),
		setting.Optional("last_when", s.expressions.Expression(&order.LastWhen), "An expression that is true for a key's last event."),
		setting.Optional("forget_after", setting.Duration(&order.ForgetAfter), "How long to remember a key after its last event.").Otherwise("for ever"),
	).Then(func(n *setting.Node) {
		setting.Exclusive(n, "sequence", "latest")
		if order.Sequence != nil {
			order.Kind, order.By = rule.Sequence, order.Sequence
		} else if order.Latest != nil {
			order.Kind, order.By = rule.Latest, order.Latest
		}
		checkVaries(order.Sequence, n.Get("sequence"), "value.sequenceNo")
		checkVaries(order.Latest, n.Get("latest"), "value.updatedAt")
		setting.Needs(n, "first", "sequence")
		setting.Needs(n, "skip_gaps_after", "sequence")
		setting.Needs(n, "stale_topic", "latest")
		setting.Needs(n, "identity", "sequence", "latest")
		setting.Needs(n, "repeats", "sequence", "latest")
		setting.Needs(n, "forget_after", "last_when")
		if identity := n.Get("identity"); identity != nil && order.DropRepeats {
			identity.KeyProblem("identity means nothing with `repeats: drop`, which compares no events", "keep one of them")
		}
	})
}

// checkVaries refuses an order under which every record after a key's first would be a repeat of it.
func checkVaries(program *expression.Program, at *setting.Node, example string) {
	if program != nil && program.Reads().Constant() && (at.Kind != setting.List || len(at.Children) > 0) {
		at.Problem(at.Name+" is the same for every record", "read it from the record, as in "+example+", with no inner quotes")
	}
}

func (s *stageBuilder) firstNumber() setting.Shape {
	order := &s.rules.Order
	numberOrAny := setting.Schema{"anyOf": []setting.Schema{{"type": "integer", "minimum": 0}, {"const": "any"}}}
	return setting.Value("text", setting.OrVariable(numberOrAny), "a whole number from 0, or any", func(text string) bool {
		if order.AnyFirst = strings.EqualFold(text, "any"); order.AnyFirst {
			return true
		}
		first, err := strconv.ParseInt(text, 10, 64)
		order.First = first
		return err == nil && first >= 0
	})
}
