package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// markerPatience covers the moment between a commit's reply and the writing of its markers, so that a
// read sees every transaction that was committed before it began.
const markerPatience = 2 * time.Second

type topicPartition struct {
	topic     string
	partition int32
}

// Span is a partition's offsets from Start up to, but not including, End.
type Span struct{ Start, End int64 }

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

// CommittedSpans returns what a read_committed reader can read now of each partition that is not empty.
// It gives the transactions that are open a moment to end.
func CommittedSpans(ctx context.Context, client *kgo.Client, topic string) (map[int32]Span, error) {
	unread, err := listUnread(ctx, client, []string{topic})
	spans := map[int32]Span{}
	for tp, s := range unread {
		spans[tp.partition] = *s
	}
	return spans, err
}

// listUnread returns the offsets that each partition of topics holds now, leaving out the empty ones.
func listUnread(ctx context.Context, client *kgo.Client, topics []string) (map[topicPartition]*Span, error) {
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
		unread, settled := map[topicPartition]*Span{}, true
		ends.Each(func(end kadm.ListedOffset) {
			start, _ := starts.Lookup(end.Topic, end.Partition)
			stable, _ := stables.Lookup(end.Topic, end.Partition)
			settled = settled && stable.Offset >= end.Offset
			if s := (Span{start.Offset, min(stable.Offset, end.Offset)}); s.Start < s.End {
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
