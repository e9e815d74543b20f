package operate

import (
	"context"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/topics"
)

// rehearse lets the engine's own code carry out a retry on a copy of the key's state, which it reads from Kafka.
// The command is Refused if the task would not accept it, or if the record would fail before any call or handler.
func (s *Stage) rehearse(ctx context.Context, c *Command) error {
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	limits, err := s.sizeLimits(ctx)
	if err != nil {
		return err
	}
	sent := c.forInbox()
	return v.load(ctx, c.task, stored.SelectFor(sent), func(task *core.Inspector) error {
		if failure := task.Rehearse(sent, *c.Record, limits, time.Now()); failure != nil {
			c.Outcome, c.Detail = Refused, failure.Error()
		}
		return nil
	})
}

// sizeLimits returns the size of record that each of the stage's topics takes.
func (s *Stage) sizeLimits(ctx context.Context) (map[string]sinks.Topic, error) {
	described, err := topics.Describe(ctx, s.stage.Client, s.stage.Rules.Written()...)
	if err != nil {
		return nil, err
	}
	limits := map[string]sinks.Topic{}
	for _, name := range s.stage.Rules.Written() {
		limits[name] = sinks.Topic{Partitions: 1, MaxBytes: described.Topics[name].MaxRecordBytes()}
	}
	return limits, nil
}
