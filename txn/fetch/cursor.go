package fetch

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/txn/brokers"
)

// noEpoch stands for an unknown leader epoch, as it does in Kafka's protocol.
const noEpoch = -1

// cursor reads one partition's committed records and markers, once and in order. It follows the partition from
// leader to leader, and never jumps. One goroutine at a time uses it.
type cursor struct {
	brokers   *brokers.Set
	partition brokers.Partition
	sizer     *sizer

	// offset is where the next fetch starts, and end is the last stable offset as last heard.
	offset, end int64
	// behind is set if the leader is known to have more, so that a fetch need not wait.
	behind bool

	// read is the offset after the last record that was returned, and readEpoch the leader epoch that wrote that one.
	// offset is further on if aborted records followed.
	read      int64
	readEpoch int32
	// checkedEpoch is that of the last leader whose log is known to hold all that was read.
	checkedEpoch int32
}

func newCursor(set *brokers.Set, partition brokers.Partition, offset int64, sizer *sizer) *cursor {
	return &cursor{brokers: set, partition: partition, sizer: sizer, offset: offset, read: offset, readEpoch: noEpoch}
}

// next waits until there are records. It outlasts any outage, so an error means that reading on would not help.
func (c *cursor) next(ctx context.Context, bytes int32) (records []*kgo.Record, err error) {
	for len(records) == 0 && err == nil {
		var fetched *brokers.Fetched
		if fetched, err = c.fetch(ctx, bytes); err == nil {
			records, err = c.advance(fetched)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.partition.Partition, err)
	}
	return records, nil
}

func (c *cursor) fetch(ctx context.Context, bytes int32) (fetched *brokers.Fetched, err error) {
	err = c.brokers.Read(ctx, c.partition, func(leader brokers.Leader) (err error) {
		if err := c.checkLog(ctx, leader); err != nil {
			return err
		}
		if want := (brokers.Want{Offset: c.offset, Bytes: bytes, End: c.end}); c.behind {
			fetched, err = leader.Fetch(ctx, want)
		} else {
			fetched, err = leader.Await(ctx, want)
		}
		return err
	})
	return fetched, err
}

// advance moves past what a fetch brought. If that was nothing new, the next fetch waits, whatever the end is.
func (c *cursor) advance(fetched *brokers.Fetched) ([]*kgo.Record, error) {
	records, next, err := c.decode(fetched)
	c.behind = next < fetched.LastStableOffset && (next > c.offset || fetched.LastStableOffset > c.end)
	c.offset, c.end = next, max(fetched.LastStableOffset, 0)
	if len(records) > 0 {
		last := records[len(records)-1]
		c.read, c.readEpoch = last.Offset+1, last.LeaderEpoch
	}
	return records, err
}

// decode returns the committed records and the markers from offset on, and the offset to go on from.
func (c *cursor) decode(fetched *brokers.Fetched) (_ []*kgo.Record, next int64, _ error) {
	decoded, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: c.partition.Topic, Partition: c.partition.Number, Offset: c.offset,
		IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true, Pools: []kgo.Pool{&spareRecords},
	}, fetched, decompressor(), c.sizer.count)
	return decoded.Records, next, decoded.Err
}

// decompressor stops at kafka.LargestBatch. franz-go makes a bounded one only as a part of a client.
var decompressor = sync.OnceValue(func() kgo.Decompressor {
	client, _ := kgo.NewClient(kgo.MaxDecompressBatchBytes(kafka.LargestBatch), kgo.DisableClientMetrics()) // It never connects.
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
})

// checkLog asks a new leader whether it has all that was read (KIP-320). After an unclean election its log may have
// been cut back and grown again, and to read on would then pass over the new records.
func (c *cursor) checkLog(ctx context.Context, leader brokers.Leader) error {
	if leader.Epoch != c.checkedEpoch && leader.Epoch != noEpoch && c.readEpoch != noEpoch {
		ended, err := c.endOfEpoch(ctx, leader)
		if err != nil {
			return err
		}
		if ended.EndOffset >= 0 && ended.EndOffset < c.read {
			return &kgo.ErrDataLoss{
				Topic: c.partition.Topic, Partition: c.partition.Number,
				ConsumedTo: c.read, ConsumedToEpoch: c.readEpoch, ResetTo: ended.EndOffset, ResetToEpoch: ended.LeaderEpoch,
			}
		}
	}
	if leader.Epoch != c.checkedEpoch { // The check does not cover the aborted records that were passed since.
		c.checkedEpoch, c.offset, c.end = leader.Epoch, c.read, 0
	}
	return nil
}

// endOfEpoch returns where readEpoch ends in the leader's log. The offset is negative if the leader cannot tell.
func (c *cursor) endOfEpoch(ctx context.Context, leader brokers.Leader) (none kmsg.OffsetForLeaderEpochResponseTopicPartition, _ error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // That is a consumer.
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: c.partition.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
		{Partition: c.partition.Number, CurrentLeaderEpoch: leader.Epoch, LeaderEpoch: c.readEpoch},
	}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return none, cmp.Or[error](err, kerr.UnknownTopicOrPartition)
	}
	ended := response.Topics[0].Partitions[0]
	return ended, kerr.ErrorForCode(ended.ErrorCode)
}
