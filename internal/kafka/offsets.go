package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
)

// These stand for a log's high watermark and its first offset, as they do in Kafka's protocol.
const (
	LogEnd   = -1
	LogStart = -2
)

// Bounds are a partition's first offset, last stable offset and high watermark.
type Bounds struct{ Start, Stable, End int64 }

// ListBounds returns the bounds of each topic's partitions, by partition number.
func ListBounds(ctx context.Context, client *kgo.Client, topics ...string) (map[string][]Bounds, error) {
	bounds := map[string][]Bounds{}
	if len(topics) == 0 { // With no names, kadm would list every topic.
		return bounds, nil
	}
	admin := kadm.NewClient(client)
	var listed [3]kadm.ListedOffsets
	for i, list := range []func(context.Context, ...string) (kadm.ListedOffsets, error){admin.ListStartOffsets, admin.ListCommittedOffsets, admin.ListEndOffsets} {
		var err error
		if listed[i], err = list(ctx, topics...); err != nil || listed[i].Error() != nil {
			return nil, listError(strings.Join(topics, ", "), cmp.Or(err, listed[i].Error()))
		}
	}
	starts, stables, ends := listed[0], listed[1], listed[2]
	for topic, partitions := range starts {
		for p := range int32(min(len(partitions), len(stables[topic]), len(ends[topic]))) { // The topic may be growing.
			bounds[topic] = append(bounds[topic], Bounds{partitions[p].Offset, stables[topic][p].Offset, ends[topic][p].Offset})
		}
	}
	return bounds, nil
}

// AwaitBounds is ListBounds, but gives the transactions that are open some time to end. Start and End are those
// at the call, and only Stable moves on. Where Stable is still below End, the patience ran out.
func AwaitBounds(ctx context.Context, client *kgo.Client, patience time.Duration, topics ...string) (map[string][]Bounds, error) {
	bounds, err := ListBounds(ctx, client, topics...)
	for deadline := time.Now().Add(patience); err == nil && time.Now().Before(deadline); {
		if _, isOpen := FirstOpen(bounds); !isOpen {
			break
		}
		time.Sleep(10 * time.Millisecond)
		var now map[string][]Bounds
		now, err = ListBounds(ctx, client, topics...)
		for topic, partitions := range now {
			for p := range min(len(partitions), len(bounds[topic])) {
				bounds[topic][p].Stable = partitions[p].Stable
			}
		}
	}
	return bounds, err
}

// FirstOpen returns the offsets that an open transaction hides in some partition, if there is one.
func FirstOpen(bounds map[string][]Bounds) (hidden offsets.Range, isOpen bool) {
	for topic, partitions := range bounds {
		for p, b := range partitions {
			if b.Stable < b.End {
				return offsets.Range{Topic: topic, Partition: int32(p), From: b.Stable, To: b.End}, true
			}
		}
	}
	return offsets.Range{}, false
}

// CommittedRanges returns what a read_committed reader can read now of each partition that is not empty.
func CommittedRanges(ctx context.Context, client *kgo.Client, topic string) (map[int32]offsets.Range, error) {
	ranges, err := committed(ctx, client, topic)
	byPartition := map[int32]offsets.Range{}
	for _, r := range ranges {
		byPartition[r.Partition] = r
	}
	return byPartition, err
}

// markerPatience covers the moment between a commit's reply and the writing of its markers, so that a
// read sees every transaction that was committed before it began.
const markerPatience = 2 * time.Second

func committed(ctx context.Context, client *kgo.Client, topics ...string) (ranges []offsets.Range, err error) {
	bounds, err := AwaitBounds(ctx, client, markerPatience, topics...)
	for topic, partitions := range bounds {
		for p, b := range partitions {
			if r := (offsets.Range{Topic: topic, Partition: int32(p), From: b.Start, To: min(b.Stable, b.End)}); r.Len() > 0 {
				ranges = append(ranges, r)
			}
		}
	}
	return ranges, err
}

// ListOffset returns the LogStart or the LogEnd of one partition.
func ListOffset(ctx context.Context, client kmsg.Requestor, topic string, partition int32, which int64) (int64, error) {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, which
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err = kerr.ErrorForCode(p.ErrorCode); err == nil {
					return p.Offset, nil
				}
			}
		}
	}
	return 0, listError(fmt.Sprintf("%s/%d", topic, partition), cmp.Or[error](err, kerr.UnknownTopicOrPartition))
}

// ByPartition takes the results of one of kadm's listings, and returns a topic's offsets by partition number.
func ByPartition(topic string, listed kadm.ListedOffsets, err error) ([]int64, error) {
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, listError(topic, err)
	}
	found := make([]int64, len(listed[topic]))
	for p := range found {
		found[p] = listed[topic][int32(p)].Offset
	}
	return found, nil
}

func listError(of string, cause error) error {
	return fmt.Errorf("listing the offsets of %s: %w", of, cause)
}
