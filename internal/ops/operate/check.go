package operate

import (
	"context"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn/topics"
)

// CheckCalls looks at what a retry would do with its record's calls, and refuses it as its task would if it
// repeats one that is too old. So an operator learns of that at once, also when no instance runs.
func (o *Order) CheckCalls(now time.Time) {
	if o.Action != core.Retry {
		return
	}
	c := o.command("", "")
	if err := c.CheckAge(o.calls, o.inTurn, now); err != nil {
		o.Outcome, o.Detail = Refused, err.Error()
	} else {
		o.NotRepeated = c.NotRepeated(o.calls)
	}
}

// Rehearse has the engine's own code obey a retry on a copy of the key's state, which it reads from Kafka.
// It refuses the order if the task would, or if the record would fail before any call or handler.
func (s *Stage) Rehearse(ctx context.Context, o *Order) error {
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	limits, err := s.sizeLimits(ctx)
	if err != nil {
		return err
	}
	c := o.command("", "")
	return v.load(ctx, o.task, core.SelectFor(c), func(p *core.Processor) error {
		if refusal := p.Rehearse(c, *o.Record, limits, time.Now()); refusal != nil {
			o.Outcome, o.Detail = Refused, refusal.Error()
		}
		return nil
	})
}

// sizeLimits returns the size of record that each of the stage's topics takes.
func (s *Stage) sizeLimits(ctx context.Context) (map[string]core.Topic, error) {
	described, err := topics.Describe(ctx, s.client, s.stage.Rules.Written()...)
	if err != nil {
		return nil, err
	}
	limits := map[string]core.Topic{}
	for _, name := range s.stage.Rules.Written() {
		limits[name] = core.Topic{Partitions: 1, MaxBytes: described.Topics[name].MaxRecordBytes()}
	}
	return limits, nil
}
