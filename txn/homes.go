package txn

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/partition"
)

// sighting is where a Kafka key was found.
type sighting struct {
	key       []byte
	partition int32
}

// chooseHomes returns the number of homes for a new stage: as a rule, its number of tasks.
//
// A stage with no numbers keeps order by letting a home's own backlog go before any stray. If the source
// grew before the stage first ran, its oldest records must be the homes' own, so the old count is taken.
func (s *stage) chooseHomes(ctx context.Context, ts *topics, starts map[string][]int64) (int32, error) {
	tasks := s.taskCount(ts)
	if s.rules.Order.Sequence != nil || len(s.plan.Sources) > 1 || tasks == 1 {
		return tasks, nil
	}
	source := s.plan.Sources[0]
	oldest, err := s.sampleOldest(ctx, source, starts[source])
	if err != nil {
		return 0, err
	}
	homes := earlierCount(oldest, s.rules.Partitioner, tasks)
	if homes != tasks {
		s.log.Info("the source's oldest records were spread over fewer partitions, which become the homes", "topic", source, "homes", homes)
	}
	return homes, nil
}

// earlierCount returns the largest partition count that explains every sighting that count does not.
func earlierCount(sightings []sighting, hash partition.Hash, count int32) int32 {
	explainedBy := func(n int32) func(sighting) bool {
		return func(s sighting) bool { return hash.Of(s.key, n) == s.partition }
	}
	odd := slices.DeleteFunc(slices.Clone(sightings), explainedBy(count))
	for n := count; n >= 1; n-- {
		if len(slices.DeleteFunc(slices.Clone(odd), explainedBy(n))) == 0 {
			return n
		}
	}
	return count // another client's hash, or none
}

// sampleOldest returns the keys of the first records that the stage will read from each partition.
func (s *stage) sampleOldest(ctx context.Context, source string, starts []int64) (sample []sighting, err error) {
	listed, err := s.engine.admin.ListStartOffsets(ctx, source)
	firsts, err := byPartition(source, listed, err)
	if err != nil {
		return nil, err
	}
	listed, err = s.engine.admin.ListCommittedOffsets(ctx, source)
	ends, err := byPartition(source, listed, err)
	if err != nil {
		return nil, err
	}
	for p := range min(len(starts), len(firsts), len(ends)) {
		if from := max(starts[p], firsts[p]); from < ends[p] {
			keys, err := s.sampleKeys(ctx, source, int32(p), from, min(from+256, ends[p])-1)
			if err != nil {
				return nil, err
			}
			sample = append(sample, keys...)
		}
	}
	return sample, nil
}

func (s *stage) sampleKeys(ctx context.Context, source string, p int32, from, last int64) (sample []sighting, err error) {
	client, err := newPartitionReader(s.engine.plan.Cluster, source, p, kgo.NoResetOffset().At(from), kgo.FetchMaxPartitionBytes(64*kib))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err = readThrough(ctx, client, last, func(r *kgo.Record) error {
		if r.Key != nil && !r.Attrs.IsControl() {
			sample = append(sample, sighting{slices.Clone(r.Key), p})
		}
		return nil
	})
	return sample, err
}
