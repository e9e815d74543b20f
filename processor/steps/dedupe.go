package steps

import (
	"context"
	"errors"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/turn"
)

func init() {
	register(kind{
		name:    "dedupe",
		summary: "Drops a record whose id was already seen for its key.",
		details: []string{
			"Ids are compared as text, so `7` and `\"7\"` are one id. A record whose id is null or empty is rejected. " +
				"The time is measured on [the stage's clock](clock.md).",
			"If a later step refuses the record and sends it to `else`, its id still counts as seen. " +
				"So a request that was refused is not granted when it is sent again.",
		},
		example: example{
			stage: `
steps:
  - dedupe: {id: value.id, for: 7d}`,
			records: []outcome{
				{`{"id":7}`, `{"id":7}`},
				{`{"id":8}`, `{"id":8}`},
				{`{"id":"7"}`, dropped},
			},
		},
		takes:  []string{replacesKey},
		define: defineDedupe,
	})
}

type dedupe struct {
	id   *expression.Program
	keep time.Duration
}

func defineDedupe(b *builder) (turn.Runner, setting.Shape) {
	d := new(dedupe)
	return d, setting.Object(
		setting.Required("id", b.Tree(&d.id), "An expression for the event's id, or a list of them."),
		setting.Optional("for", setting.Duration(&d.keep), "How long to remember an id.").Default("24h"),
	).Then(func(n *setting.Node) { b.identity = &identity{target: asWritten(n.Get("id"))} })
}

func (d *dedupe) Effects() turn.Effects { return turn.Effects{ID: d.id, Remembers: d.keep} }

var errNoID = errors.New("the result is null or empty")

func (d *dedupe) Run(_ context.Context, tx *turn.Tx) error {
	id, err := d.id.Name(tx.Scope())
	if err == nil && len(id) == 0 {
		err = errNoID
	}
	if err != nil {
		return turn.BadExpression(d.id, err)
	}
	if tx.SeenInFormat1(d.id, id, d.keep) || tx.Seen(id, d.keep) {
		return errDrop
	}
	return nil
}
