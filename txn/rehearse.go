package txn

import (
	"cmp"
	"context"

	"github.com/eosproc/eosproc/processor"
)

// Limits returns the size of record that each of the stage's topics takes, for Processor.Rehearse.
func (s *Stored) Limits(ctx context.Context) (map[string]processor.Topic, error) {
	ts, err := describeTopics(ctx, s.engine.client, s.rules.Written())
	if err != nil {
		return nil, err
	}
	limits := map[string]processor.Topic{}
	for _, name := range s.rules.Written() {
		limits[name] = processor.Topic{Partitions: 1, MaxBytes: cmp.Or(ts.byName[name].maxBytes(), largestBatch) - framing}
	}
	return limits, nil
}
