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

// idleAfter is how long a bounded read waits in silence before it asks whether anything is left.
const idleAfter = time.Second

// readerOptions are what a reader needs of its client.
func readerOptions(more ...kgo.Opt) []kgo.Opt {
	return append(more,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a log often ends in a marker
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
	)
}

type reader struct {
	client *kgo.Client
	follow bool
	unread map[topicPartition]*Span // empty when following
	each   func(*kgo.Record) error
}

func (r *reader) run(ctx context.Context) (err error) {
	for err == nil && (r.follow || len(r.unread) > 0) {
		err = r.poll(ctx)
	}
	return err
}

func (r *reader) poll(ctx context.Context) error {
	pollCtx, cancel := context.WithTimeout(ctx, idleAfter)
	defer cancel()
	fetches := r.client.PollFetches(pollCtx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failures := fetches.Errors(); len(failures) > 0 {
		failure := failures[0]
		if errors.Is(failure.Err, context.DeadlineExceeded) {
			return r.dropExhausted(ctx)
		}
		return fmt.Errorf("read topic %q, partition %d: %w", failure.Topic, failure.Partition, failure.Err)
	}
	var err error
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if err == nil {
			err = r.deliver(topicPartition{p.Topic, p.Partition}, p.Records)
		}
	})
	return err
}

func (r *reader) deliver(tp topicPartition, records []*kgo.Record) error {
	left := r.unread[tp]
	if len(records) == 0 || !r.follow && left == nil {
		return nil
	}
	for _, rec := range records {
		if rec.Attrs.IsControl() || left != nil && rec.Offset >= left.End {
			continue
		}
		if err := r.each(rec); err != nil {
			return err
		}
	}
	if left != nil {
		if left.Start = records[len(records)-1].Offset + 1; left.Start >= left.End {
			delete(r.unread, tp)
			r.client.PauseFetchPartitions(map[string][]int32{tp.topic: {tp.partition}})
		}
	}
	return nil
}

// dropExhausted ends the partitions whose last offsets will never be delivered: aborted data ahead
// of an open transaction, or records that the cleaner removed.
func (r *reader) dropExhausted(ctx context.Context) error {
	for tp, left := range r.unread {
		done, err := exhausted(ctx, r.client, tp, *left)
		if err != nil {
			return err
		}
		if done {
			delete(r.unread, tp)
		}
	}
	return nil
}

// exhausted reports whether left holds no committed record. It fetches by hand, because a consumer
// does not tell how far it has skipped. When the broker cannot say just now, the answer is no.
func exhausted(ctx context.Context, client *kgo.Client, tp topicPartition, left Span) (bool, error) {
	topic, err := Describe(ctx, client, tp.topic)
	if err != nil {
		return false, err
	}
	for left.Start < left.End {
		raw := fetchOnce(ctx, client, topic, tp.partition, left.Start)
		if raw != nil && errors.Is(kerr.ErrorForCode(raw.ErrorCode), kerr.OffsetOutOfRange) {
			starts, err := checked(kadm.NewClient(client).ListStartOffsets(ctx, tp.topic))
			start, _ := starts.Lookup(tp.topic, tp.partition)
			return start.Offset >= left.End, err
		}
		if raw == nil || raw.ErrorCode != 0 || raw.LastStableOffset < left.End {
			return false, nil
		}
		opts := kgo.ProcessFetchPartitionOpts{Offset: left.Start, IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(opts, raw, kgo.DefaultDecompressor(), nil)
		switch {
		case fetched.Err != nil:
			return false, fmt.Errorf("read topic %q, partition %d: %w", tp.topic, tp.partition, fetched.Err)
		case len(fetched.Records) > 0:
			return fetched.Records[0].Offset >= left.End, nil
		case next <= left.Start:
			return len(raw.RecordBatches) == 0, nil
		}
		left.Start = next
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
