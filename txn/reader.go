package txn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/kafka"
)

// largestBatch bounds a Kafka batch that eosproc reads or writes, once decompressed.
const largestBatch = 90 * mib

// readOptions make a client read only what is committed, never jump, and see a log's last marker.
func readOptions(cluster connection.Cluster) []kgo.Opt {
	return append(kafka.Options(cluster),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxWait(2*time.Second),
		kgo.MaxDecompressBatchBytes(largestBatch), kgo.DisableFetchSessions(),
	)
}

func newPartitionReader(cluster connection.Cluster, topic string, partition int32, from kgo.Offset, opts ...kgo.Opt) (*kgo.Client, error) {
	consume := kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: from}})
	return kgo.NewClient(slices.Concat(readOptions(cluster), opts, []kgo.Opt{consume})...)
}

// readThrough gives each the records of a client's one partition, up to and including offset last.
func readThrough(ctx context.Context, client *kgo.Client, last int64, each func(*kgo.Record) error) error {
	for {
		fetches := client.PollFetches(ctx)
		if err := fetchError(fetches); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if r.Offset > last {
				return nil
			}
			if err := each(r); err != nil || r.Offset == last {
				return err
			}
		}
	}
}

func fetchError(fetches kgo.Fetches) error {
	failed := fetches.Errors()
	if len(failed) == 0 || failed[0].Topic == "" {
		return fetches.Err()
	}
	return fmt.Errorf("reading %s/%d: %w", failed[0].Topic, failed[0].Partition, failed[0].Err)
}
