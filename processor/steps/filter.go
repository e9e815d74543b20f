package steps

import (
	"context"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/turn"
)

func init() {
	register(kind{
		name:    "filter",
		summary: "Drops the record unless an expression is true.",
		details: []string{"A dropped record still uses up its sequence number, and the key keeps the state that earlier steps set."},
		example: example{
			stage: `
steps:
  - filter: value.amount > 0`,
			records: []outcome{
				{`{"amount":5}`, `{"amount":5}`},
				{`{"amount":0}`, dropped},
			},
		},
		define: defineFilter,
	})
}

type filter struct{ keep *expression.Program }

func defineFilter(b *builder) (turn.Runner, setting.Shape) {
	f := new(filter)
	return f, b.Expression(&f.keep)
}

func (f *filter) Effects() turn.Effects { return turn.Effects{Condition: f.keep, Filters: true} }

func (f *filter) Run(_ context.Context, tx *turn.Tx) error { return unless(tx, f.keep, errDrop) }

// errDrop is made once, so that dropping a record allocates nothing.
var errDrop = turn.Drop()

// unless returns otherwise if the condition is false for the record.
func unless(tx *turn.Tx, condition *expression.Program, otherwise error) error {
	if holds, err := tx.Holds(condition); holds || err != nil {
		return err
	}
	return otherwise
}
