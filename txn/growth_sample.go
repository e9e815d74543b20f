package txn

import (
	"cmp"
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

// findFirstWidth notes the partition count that placed the first records that a stage with no state will read.
// It is less than the present count if the source has grown. The records are a weak witness, as several counts
// may explain them, so what the stage knew before a reset comes first.
func (s *stage) findFirstWidth(ctx context.Context, a *agreement, source string, count int32) error {
	first := min(cmp.Or(a.Widths[source], count), count)
	if a.Widths[source] = first; s.rules.Order.Sequence != nil || count == 1 {
		return nil
	}
	oldest, err := s.sampleOldest(ctx, source, a.Starts[source])
	if err != nil {
		return err
	}
	hash := s.rules.Partitioner
	if first == count {
		first = earlierCount(oldest, hash, count)
	}
	if first == count {
		return nil
	}
	// Some homes may never get a record that shows a third count, so all are told.
	byThirdCount := func(s sighting) bool {
		return hash.Of(s.key, first) != s.partition && hash.Of(s.key, count) != s.partition
	}
	a.Widths[source], a.Regrown = first, a.Regrown || slices.ContainsFunc(oldest, byThirdCount)
	s.log.Info("the source's oldest records fit fewer partitions, so it may have grown", "topic", source, "from", first, "to", count)
	return nil
}

// earlierCount returns the partition count that explains most of the sightings that count does not. If no
// smaller count explains one of them, the producers use another hash or none, and it returns count.
func earlierCount(sightings []sighting, hash partition.Hash, count int32) int32 {
	explains := make([]int, count)
	for _, s := range sightings {
		if hash.Of(s.key, count) == s.partition {
			continue
		}
		explained := false
		for n := s.partition + 1; n < count; n++ {
			if hash.Of(s.key, n) == s.partition {
				explains[n], explained = explains[n]+1, true
			}
		}
		if !explained {
			return count
		}
	}
	if most := slices.Max(explains); most > 0 {
		return int32(slices.Index(explains, most))
	}
	return count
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
