package steps

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/turn"
)

func init() {
	register(kind{
		name:    "number",
		summary: "Sets a field of the record's value to the key's next number, counting from 1.",
		details: []string{"Put it after any `filter`, or the numbers will have gaps. A tombstone is left as it is, and uses up no number."},
		example: example{
			stage: `
steps:
  - number: entryNo`,
			records: []outcome{
				{`{"amount":5}`, `{"amount":5,"entryNo":1}`},
				{`{"amount":2}`, `{"amount":2,"entryNo":2}`},
			},
		},
		define: defineNumber,
	})
}

type number struct {
	// counter is the state field that holds the last number. It is named after the value's field and not after
	// the step, so renaming the step does not restart the numbers.
	counter string
	// patch copies the counter into the value.
	patch *expression.Program
}

func defineNumber(b *builder) (turn.Runner, setting.Shape) {
	s := new(number)
	var field string
	return s, setting.Text("the name of a field", &field).Then(func(n *setting.Node) {
		if !checkPath(field, n) {
			return
		}
		s.counter = reservedPrefix + field
		s.patch = b.Patch([]expression.Field{{Name: field, Value: b.Builtin(n, fmt.Sprintf("state[%q]", s.counter))}})
		if s.patch != nil {
			s.patch.SetSource("number: " + setting.OneLine(n.Raw))
		}
	})
}

func (s *number) Effects() turn.Effects { return turn.Effects{ChangesState: true, ChangesValue: true} }

func (s *number) Run(_ context.Context, tx *turn.Tx) error {
	if value := tx.Value(); value == nil || string(bytes.TrimSpace(value)) == "null" {
		return nil // It cannot carry a number, and using one up would leave a gap.
	}
	var last int64
	if stored := tx.StateJSON(s.counter); stored != nil {
		var err error
		if last, err = strconv.ParseInt(string(stored), 10, 64); err != nil {
			return turn.Reject(fmt.Errorf("the counter in the state field %q is not a number", s.counter))
		}
	}
	var digits [20]byte
	tx.SetStateJSON(s.counter, strconv.AppendInt(digits[:0], last+1, 10))
	return applyPatch(tx, s.patch)
}
