package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
)

// idleAfter is how long a bounded read waits in silence before it asks whether anything is left.
const idleAfter = time.Second

// reader takes records from a client until none of its ranges has anything left.
//
// A consumer is not told where a log ends, and the last offsets of a range may never be delivered: they may be
// aborted, or the cleaner may have removed them. So after a silence the reader asks the broker what is left.
type reader struct {
	client *kgo.Client
	each   func(*kgo.Record) error
	// unread holds what is left of each range. A finished range is removed.
	unread map[offsets.Partition]*offsets.Range

	// follow has the reader take every record and never finish.
	follow bool
	// exact has the reader deliver markers, and wait for the end of each range however long the silence.
	exact bool
}

func (r *reader) expect(ranges []offsets.Range) {
	r.unread = map[offsets.Partition]*offsets.Range{}
	for _, wanted := range ranges {
		if wanted.Len() > 0 {
			r.unread[offsets.Partition{Topic: wanted.Topic, Number: wanted.Partition}] = &wanted
		}
	}
}

// read reads ranges with a client of its own.
func (r *reader) read(ctx context.Context, opts []kgo.Opt, ranges ...offsets.Range) (err error) {
	if r.expect(ranges); len(r.unread) == 0 {
		return nil
	}
	starts := map[string]map[int32]kgo.Offset{}
	for at, wanted := range r.unread {
		if starts[at.Topic] == nil {
			starts[at.Topic] = map[int32]kgo.Offset{}
		}
		starts[at.Topic][at.Number] = kgo.NewOffset().At(wanted.From)
	}
	if r.client, err = newClient(append(opts, kgo.ConsumePartitions(starts))); err != nil {
		return err
	}
	defer r.client.Close()
	return r.run(ctx)
}

func (r *reader) run(ctx context.Context) (err error) {
	for err == nil && (r.follow || len(r.unread) > 0) {
		err = r.poll(ctx)
	}
	return err
}

func (r *reader) poll(ctx context.Context) error {
	pollCtx, cancel := ctx, func() {}
	if !r.exact {
		pollCtx, cancel = context.WithTimeout(ctx, idleAfter)
	}
	defer cancel()
	fetches := r.client.PollFetches(pollCtx)
	err := FetchError(fetches)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case pollCtx.Err() != nil && errors.Is(err, context.DeadlineExceeded):
		return r.dropExhausted(ctx)
	}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if err == nil {
			err = r.deliver(offsets.Partition{Topic: p.Topic, Number: p.Partition}, p.Records)
		}
	})
	return err
}

func (r *reader) deliver(at offsets.Partition, records []*kgo.Record) error {
	left := r.unread[at]
	if len(records) == 0 || !r.follow && left == nil {
		return nil
	}
	for _, record := range records {
		if record.Attrs.IsControl() && !r.exact || left != nil && record.Offset >= left.To {
			continue
		}
		if err := r.each(record); err != nil {
			return err
		}
	}
	if left != nil {
		if left.From = records[len(records)-1].Offset + 1; left.Len() == 0 {
			delete(r.unread, at)
			r.client.PauseFetchPartitions(map[string][]int32{at.Topic: {at.Number}})
		}
	}
	return nil
}

// dropExhausted ends the partitions whose last offsets will never be delivered: aborted data ahead
// of an open transaction, or records that the cleaner removed.
func (r *reader) dropExhausted(ctx context.Context) error {
	for at, left := range r.unread {
		done, err := exhausted(ctx, r.client, *left)
		if err != nil {
			return err
		}
		if done {
			delete(r.unread, at)
		}
	}
	return nil
}

// exhausted reports whether left holds no committed record. It fetches by hand, because a consumer
// does not tell how far it has skipped. When the broker cannot say just now, the answer is no.
func exhausted(ctx context.Context, client *kgo.Client, left offsets.Range) (bool, error) {
	topic, err := Describe(ctx, client, left.Topic)
	if err != nil {
		return false, err
	}
	for left.Len() > 0 {
		raw := fetchOnce(ctx, client, topic, left.Partition, left.From)
		if raw != nil && errors.Is(kerr.ErrorForCode(raw.ErrorCode), kerr.OffsetOutOfRange) {
			start, err := ListOffset(ctx, client, left.Topic, left.Partition, LogStart)
			return start >= left.To, err
		}
		if raw == nil || raw.ErrorCode != 0 || raw.LastStableOffset < left.To {
			return false, nil
		}
		opts := kgo.ProcessFetchPartitionOpts{Offset: left.From, IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(opts, raw, kgo.DefaultDecompressor(), nil)
		switch {
		case fetched.Err != nil:
			return false, readError(left.Topic, left.Partition, fetched.Err)
		case len(fetched.Records) > 0:
			return fetched.Records[0].Offset >= left.To, nil
		case next <= left.From:
			return len(raw.RecordBatches) == 0, nil
		}
		left.From = next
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
