package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/plan"
)

// Span is a partition's offsets from Start up to, but not including, End.
type Span struct{ Start, End int64 }

// CommittedSpans returns what a read_committed reader can read now of each partition that is not empty.
// It gives the transactions that are open a moment to end.
func CommittedSpans(ctx context.Context, client *kgo.Client, topic string) (map[int32]Span, error) {
	unread, err := listUnread(ctx, client, []string{topic})
	spans := map[int32]Span{}
	for tp, s := range unread {
		spans[tp.partition] = Span{s.next, s.end}
	}
	return spans, err
}

// ReadSpan calls each for the committed records in a span that ends at or below the last stable offset.
func ReadSpan(ctx context.Context, c plan.Cluster, topic string, partition int32, s Span, each func(*kgo.Record) error) error {
	if s.Start >= s.End {
		return nil
	}
	client, err := kgo.NewClient(append(Options(c),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(250*time.Millisecond),
		kgo.DisableFetchSessions(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(s.Start)}}),
	)...)
	if err != nil {
		return fmt.Errorf("configure the Kafka client: %w", err)
	}
	defer client.Close()
	r := reader{client: client, each: each, unread: map[topicPartition]*span{{topic, partition}: {s.Start, s.End}}}
	for len(r.unread) > 0 {
		if err := r.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}
