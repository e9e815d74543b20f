package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
)

// ReadCommitted calls each for the committed records of topics, from the start and in order within a
// partition. Without follow it returns at the end that the topics had at the call; a transaction that
// stays open hides what follows it, as it does from every read_committed reader. With follow it runs
// until ctx ends. An error from each or from ctx is returned as it is.
func ReadCommitted(ctx context.Context, c connection.Cluster, topics []string, follow bool, each func(*kgo.Record) error) error {
	client, err := Connect(ctx, c, readerOptions(kgo.FetchMaxWait(250*time.Millisecond))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for _, topic := range topics {
		if _, err := Describe(ctx, client, topic); err != nil {
			return err
		}
	}
	r := reader{client: client, follow: follow, each: each}
	if !follow && len(topics) > 0 {
		if r.unread, err = listUnread(ctx, client, topics); err != nil {
			return err
		}
	}
	client.AddConsumeTopics(topics...)
	return r.run(ctx)
}

// Range is a partition's offsets from From up to, but not including, To.
type Range struct {
	Topic     string
	Partition int32
	From, To  int64
}

// ReadRanges calls each for the committed records in ranges, in order within a partition. A partition has
// at most one range, which must not reach past its last stable offset. Deleted records are passed over.
func ReadRanges(ctx context.Context, c connection.Cluster, ranges []Range, each func(*kgo.Record) error) error {
	r := reader{each: each, unread: map[topicPartition]*Span{}}
	from := map[string]map[int32]kgo.Offset{}
	for _, wanted := range ranges {
		if wanted.From >= wanted.To {
			continue
		}
		if from[wanted.Topic] == nil {
			from[wanted.Topic] = map[int32]kgo.Offset{}
		}
		from[wanted.Topic][wanted.Partition] = kgo.NewOffset().At(wanted.From)
		r.unread[topicPartition{wanted.Topic, wanted.Partition}] = &Span{wanted.From, wanted.To}
	}
	if len(from) == 0 {
		return nil
	}
	client, err := kgo.NewClient(append(Options(c), readerOptions(kgo.ConsumePartitions(from), kgo.DisableFetchSessions(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxBytes(2<<20), kgo.MaxConcurrentFetches(2))...)...)
	if err != nil {
		return fmt.Errorf("configure the Kafka client: %w", err)
	}
	defer client.Close()
	r.client = client
	return r.run(ctx)
}

// ReadSpan is ReadRanges for one partition.
func ReadSpan(ctx context.Context, c connection.Cluster, topic string, partition int32, s Span, each func(*kgo.Record) error) error {
	return ReadRanges(ctx, c, []Range{{topic, partition, s.Start, s.End}}, each)
}
