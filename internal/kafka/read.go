package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/plan"
)

// idleAfter is how long a bounded read waits in silence before it asks whether anything is left.
const idleAfter = time.Second

// ReadCommitted calls each for the committed records of topics, from the start and in order within a
// partition. Without follow it returns at the end that the topics had at the call; a transaction that
// stays open hides what follows it, as it does from every read_committed reader. With follow it runs
// until ctx ends. An error from each or from ctx is returned as it is.
func ReadCommitted(ctx context.Context, c plan.Cluster, topics []string, follow bool, each func(*kgo.Record) error) error {
	client, err := Connect(ctx, c,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a log often ends in a marker
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxWait(250*time.Millisecond),
	)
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
	for follow || len(r.unread) > 0 {
		if err := r.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}

type reader struct {
	client *kgo.Client
	follow bool
	unread map[topicPartition]*span // empty when following
	each   func(*kgo.Record) error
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
		if rec.Attrs.IsControl() || left != nil && rec.Offset >= left.end {
			continue
		}
		if err := r.each(rec); err != nil {
			return err
		}
	}
	if left != nil {
		if left.next = records[len(records)-1].Offset + 1; left.next >= left.end {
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
