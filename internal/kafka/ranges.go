package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/plan"
)

// Bounds are a partition's first offset, last stable offset and high watermark.
type Bounds struct{ Start, Stable, End int64 }

// ListBounds returns the bounds of each topic's partitions, by number.
func ListBounds(ctx context.Context, client *kgo.Client, topics ...string) (map[string][]Bounds, error) {
	bounds := map[string][]Bounds{}
	if len(topics) == 0 { // kadm would list every topic
		return bounds, nil
	}
	admin := kadm.NewClient(client)
	starts, err := checked(admin.ListStartOffsets(ctx, topics...))
	if err != nil {
		return nil, err
	}
	stables, err := checked(admin.ListCommittedOffsets(ctx, topics...))
	if err != nil {
		return nil, err
	}
	ends, err := checked(admin.ListEndOffsets(ctx, topics...))
	if err != nil {
		return nil, err
	}
	for topic, partitions := range starts {
		for p := range int32(len(partitions)) {
			bounds[topic] = append(bounds[topic], Bounds{partitions[p].Offset, stables[topic][p].Offset, ends[topic][p].Offset})
		}
	}
	return bounds, nil
}

// Range is a partition's offsets from From up to, but not including, To.
type Range struct {
	Topic     string
	Partition int32
	From, To  int64
}

// ReadRanges calls each for the committed records in ranges, in order within a partition. A partition has
// at most one range, which must not reach past its last stable offset. Deleted records are passed over.
func ReadRanges(ctx context.Context, c plan.Cluster, ranges []Range, each func(*kgo.Record) error) error {
	r := reader{each: each, unread: map[topicPartition]*span{}}
	from := map[string]map[int32]kgo.Offset{}
	for _, wanted := range ranges {
		if wanted.From >= wanted.To {
			continue
		}
		if from[wanted.Topic] == nil {
			from[wanted.Topic] = map[int32]kgo.Offset{}
		}
		from[wanted.Topic][wanted.Partition] = kgo.NewOffset().At(wanted.From)
		r.unread[topicPartition{wanted.Topic, wanted.Partition}] = &span{wanted.From, wanted.To}
	}
	if len(from) == 0 {
		return nil
	}
	var err error
	r.client, err = kgo.NewClient(append(Options(c), kgo.ConsumePartitions(from), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxBytes(2<<20), kgo.MaxConcurrentFetches(2))...)
	if err != nil {
		return err
	}
	defer r.client.Close()
	for err == nil && len(r.unread) > 0 {
		err = r.poll(ctx)
	}
	return err
}
