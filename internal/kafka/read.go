package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/offsets"
)

// There are two ways to read. Both keep each partition's order, and return the callback's error as it is.
//
// A tool wants whatever the log still holds. ReadCommitted and ReadRanges pass over deleted records and hide
// transaction markers. The engine must miss nothing, so Replay fails where a record is gone.

// LargestBatch bounds a Kafka batch that the engine reads or writes, once decompressed.
const LargestBatch = 90 << 20

// ConsumerOptions are Options for a client that must miss nothing. It reads only what is committed, fails
// rather than jumps when an offset is out of range, and sees markers, in which a log often ends.
func ConsumerOptions(c connection.Cluster) []kgo.Opt {
	return append(Options(c),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxWait(2*time.Second),
		kgo.MaxDecompressBatchBytes(LargestBatch), kgo.DisableFetchSessions(),
	)
}

// Uncommitted makes Replay read past open transactions, and give their records too.
func Uncommitted() kgo.Opt { return kgo.FetchIsolationLevel(kgo.ReadUncommitted()) }

// Replay calls each for the records and markers in r, whose From may be LogStart. It waits until the log has
// given it the last offset of r or a later one, so that offset must not be the end of an aborted transaction.
func Replay(ctx context.Context, c connection.Cluster, r offsets.Range, each func(*kgo.Record) error, opts ...kgo.Opt) error {
	return (&reader{each: each, exact: true}).read(ctx, slices.Concat(ConsumerOptions(c), opts), r)
}

// ReadRanges calls each for the committed records in ranges. A partition has at most one range, which must
// not go past its last stable offset.
func ReadRanges(ctx context.Context, c connection.Cluster, ranges []offsets.Range, each func(*kgo.Record) error) error {
	opts := toolOptions(kgo.DisableFetchSessions(), kgo.FetchMaxWait(100*time.Millisecond))
	return (&reader{each: each}).read(ctx, append(Options(c), opts...), ranges...)
}

// ReadRange is ReadRanges for one partition.
func ReadRange(ctx context.Context, c connection.Cluster, r offsets.Range, each func(*kgo.Record) error) error {
	return ReadRanges(ctx, c, []offsets.Range{r}, each)
}

// ReadCommitted calls each for the committed records of topics, from their start. With follow it runs until
// ctx ends. Otherwise it stops where the topics ended when it was called, or at a transaction that stays open.
func ReadCommitted(ctx context.Context, c connection.Cluster, topics []string, follow bool, each func(*kgo.Record) error) error {
	client, err := Connect(ctx, c, toolOptions(kgo.FetchMaxWait(250*time.Millisecond))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for _, topic := range topics {
		if _, err := Describe(ctx, client, topic); err != nil {
			return err
		}
	}
	r := reader{client: client, each: each, follow: follow}
	if !follow {
		ranges, err := committed(ctx, client, topics...)
		if err != nil {
			return err
		}
		r.expect(ranges)
	}
	client.AddConsumeTopics(topics...)
	return r.run(ctx)
}

// toolOptions keep fetches small and few, because each may inflate twentyfold.
func toolOptions(more ...kgo.Opt) []kgo.Opt {
	return append(more, kgo.FetchMaxBytes(2<<20), kgo.MaxConcurrentFetches(2),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
}

// FetchError returns the first error of a poll, with the partition that it is about.
func FetchError(fetches kgo.Fetches) error {
	failed := fetches.Errors()
	if len(failed) == 0 || failed[0].Topic == "" {
		return fetches.Err()
	}
	return readError(failed[0].Topic, failed[0].Partition, failed[0].Err)
}

func readError(topic string, partition int32, cause error) error {
	return fmt.Errorf("reading %s/%d: %w", topic, partition, cause)
}
