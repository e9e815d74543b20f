package topic

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Offsets has an offset, or a number of offsets, for each partition of a topic.
type Offsets []int64

// Sum adds up the partitions.
func (o Offsets) Sum() (total int64) {
	for _, offset := range o {
		total += offset
	}
	return total
}

// HighWatermarks says where each partition ends, open transactions included.
func HighWatermarks(ctx context.Context, admin *kadm.Client, topic string) (Offsets, error) {
	return list(ctx, admin.ListEndOffsets, topic)
}

// LastStableOffsets says how far a read_committed reader can read each partition now.
func LastStableOffsets(ctx context.Context, admin *kadm.Client, topic string) (Offsets, error) {
	return list(ctx, admin.ListCommittedOffsets, topic)
}

func list(ctx context.Context, ask func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) (Offsets, error) {
	listed, err := ask(ctx, topic)
	if err := cmp.Or(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("list the offsets of %q: %w", topic, err)
	}
	offsets := make(Offsets, len(listed[topic]))
	for partition, at := range listed[topic] {
		if int(partition) >= len(offsets) {
			return nil, fmt.Errorf("list the offsets of %q: some partitions did not answer", topic)
		}
		offsets[partition] = at.Offset
	}
	return offsets, nil
}

// Consumed is the sum of a group's committed offsets in a topic.
func Consumed(ctx context.Context, admin *kadm.Client, group, topic string) (total int64, err error) {
	committed, err := admin.FetchOffsets(ctx, group)
	for _, offset := range committed[topic] {
		total += max(offset.At, 0)
	}
	return total, err
}

// Lag says how far a group's committed offset is from the high watermark in each partition of a topic.
// An offset beyond the high watermark counts as lag too, so that only an exact match gives zero.
func Lag(ctx context.Context, admin *kadm.Client, group, topic string) (Offsets, error) {
	committed, err := admin.FetchOffsets(ctx, group)
	if err := cmp.Or(err, committed.Error()); err != nil {
		return nil, fmt.Errorf("fetch the offsets of group %q: %w", group, err)
	}
	lag, err := HighWatermarks(ctx, admin, topic)
	for partition, end := range lag {
		at := max(committed[topic][int32(partition)].At, 0)
		lag[partition] = max(end-at, at-end)
	}
	return lag, err
}
