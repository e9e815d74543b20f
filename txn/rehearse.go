package txn

import (
	"cmp"
	"context"

	"github.com/eosproc/eosproc/processor/core"
)

// Limits returns the size of record that each of the stage's topics takes, for Processor.Rehearse.
func (s *Stored) Limits(ctx context.Context) (map[string]core.Topic, error) {
	ts, err := describeTopics(ctx, s.engine.client, s.rules.Written())
	if err != nil {
		return nil, err
	}
	limits := map[string]core.Topic{}
	for _, name := range s.rules.Written() {
		limits[name] = core.Topic{Partitions: 1, MaxBytes: cmp.Or(ts.byName[name].maxBytes(), largestBatch) - framing}
	}
	return limits, nil
}
