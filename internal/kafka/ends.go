package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// markerPatience covers the moment between a commit's reply and the writing of its markers, so that a
// read sees every transaction that was committed before it began.
const markerPatience = 2 * time.Second

type topicPartition struct {
	topic     string
	partition int32
}

// span is the offsets from next up to, but not including, end.
type span struct{ next, end int64 }

// listUnread returns the offsets that each partition of topics holds now, leaving out the empty ones.
func listUnread(ctx context.Context, client *kgo.Client, topics []string) (map[topicPartition]*span, error) {
	admin := kadm.NewClient(client)
	starts, err := checked(admin.ListStartOffsets(ctx, topics...))
	if err != nil {
		return nil, err
	}
	ends, err := checked(admin.ListEndOffsets(ctx, topics...))
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(markerPatience); ; time.Sleep(20 * time.Millisecond) {
		stables, err := checked(admin.ListCommittedOffsets(ctx, topics...))
		if err != nil {
			return nil, err
		}
		unread, settled := map[topicPartition]*span{}, true
		ends.Each(func(end kadm.ListedOffset) {
			start, _ := starts.Lookup(end.Topic, end.Partition)
			stable, _ := stables.Lookup(end.Topic, end.Partition)
			settled = settled && stable.Offset >= end.Offset
			if s := (span{start.Offset, min(stable.Offset, end.Offset)}); s.next < s.end {
				unread[topicPartition{end.Topic, end.Partition}] = &s
			}
		})
		if settled || time.Now().After(deadline) {
			return unread, nil
		}
	}
}

func checked(offsets kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if err == nil {
		err = offsets.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	return offsets, nil
}

// exhausted reports whether left holds no committed record. It fetches by hand, because a consumer
// does not tell how far it has skipped. When the broker cannot say just now, the answer is no.
func exhausted(ctx context.Context, client *kgo.Client, tp topicPartition, left span) (bool, error) {
	topic, err := Describe(ctx, client, tp.topic)
	if err != nil {
		return false, err
	}
	for left.next < left.end {
		raw := fetchOnce(ctx, client, topic, tp.partition, left.next)
		if raw != nil && errors.Is(kerr.ErrorForCode(raw.ErrorCode), kerr.OffsetOutOfRange) {
			starts, err := checked(kadm.NewClient(client).ListStartOffsets(ctx, tp.topic))
			start, _ := starts.Lookup(tp.topic, tp.partition)
			return start.Offset >= left.end, err
		}
		if raw == nil || raw.ErrorCode != 0 || raw.LastStableOffset < left.end {
			return false, nil
		}
		opts := kgo.ProcessFetchPartitionOpts{Offset: left.next, IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(opts, raw, kgo.DefaultDecompressor(), nil)
		switch {
		case fetched.Err != nil:
			return false, fmt.Errorf("read topic %q, partition %d: %w", tp.topic, tp.partition, fetched.Err)
		case len(fetched.Records) > 0:
			return fetched.Records[0].Offset >= left.end, nil
		case next <= left.next:
			return len(raw.RecordBatches) == 0, nil
		}
		left.next = next
	}
	return true, nil
}

// fetchOnce returns nil if the leader gives no answer for the partition.
func fetchOnce(ctx context.Context, client *kgo.Client, topic kadm.TopicDetail, partition int32, offset int64) *kmsg.FetchResponseTopicPartition {
	const readCommitted = 1
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel = readCommitted
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := req.RequestWith(ctx, client.Broker(int(topic.Partitions[partition].Leader)))
	if err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil
	}
	return &resp.Topics[0].Partitions[0]
}
