package topics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/link"
)

// QuickTimeout bounds each request for leaders or ends, so that a broker that is down does not hold up the
// answers about other partitions for long.
const QuickTimeout = 2 * time.Second

// Isolation says which end of a log is meant.
type Isolation int8

// These are Kafka's isolation levels.
const (
	ReadUncommitted Isolation = iota // The end is the high watermark.
	ReadCommitted                    // The end is the last stable offset.
)

// LastStableOffsets returns where partitions end for a read_committed reader, as far as the brokers answered.
func LastStableOffsets(ctx context.Context, client kmsg.Requestor, partitions []offsets.Partition) (map[offsets.Partition]int64, error) {
	const anyEpoch = -1
	return listEnds(ctx, client, ReadCommitted, partitions, func(offsets.Partition) int32 { return anyEpoch })
}

// Ends returns where the topics' partitions end, as far as the brokers answered. It names each leader's epoch, so
// that a broker that has been replaced as leader cannot give an end that is out of date. So d must be recent.
func (d *Description) Ends(ctx context.Context, client kmsg.Requestor, isolation Isolation, names ...string) (map[offsets.Partition]int64, error) {
	leaderEpoch := func(p offsets.Partition) int32 { return d.Topics[p.Topic].leaderEpochs[p.Number] }
	return listEnds(ctx, client, isolation, d.Partitions(names...), leaderEpoch)
}

// listEnds makes the request by hand, because kadm can name neither single partitions nor leader epochs.
func listEnds(ctx context.Context, client kmsg.Requestor, isolation Isolation, partitions []offsets.Partition,
	leaderEpoch func(offsets.Partition) int32,
) (map[offsets.Partition]int64, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = int8(isolation)
	for _, p := range partitions {
		at := slices.IndexFunc(request.Topics, func(t kmsg.ListOffsetsRequestTopic) bool { return t.Topic == p.Topic })
		if at < 0 {
			at, request.Topics = len(request.Topics), append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		wanted := kmsg.NewListOffsetsRequestTopicPartition()
		wanted.Partition, wanted.CurrentLeaderEpoch, wanted.Timestamp = p.Number, leaderEpoch(p), kafka.LogEnd
		request.Topics[at].Partitions = append(request.Topics[at].Partitions, wanted)
	}
	ctx, cancel := context.WithTimeout(ctx, QuickTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, client)
	ends, failure := endsIn(response)
	if err != nil {
		failure = fmt.Errorf("asking where %s ends: %w", partitions[0].Topic, err)
	}
	return ends, failure
}

// endsIn returns the ends that a response has, and its first failure. The response may be nil.
func endsIn(response *kmsg.ListOffsetsResponse) (ends map[offsets.Partition]int64, failure error) {
	if response == nil {
		return nil, nil
	}
	ends = map[offsets.Partition]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if at := (offsets.Partition{Topic: t.Topic, Number: p.Partition}); p.ErrorCode != 0 {
				failure = cmp.Or(failure, fmt.Errorf("asking where %s ends: %w", at, kerr.ErrorForCode(p.ErrorCode)))
			} else if p.Offset >= 0 {
				ends[at] = p.Offset
			}
		}
	}
	return ends, failure
}

// Log is what a read_committed reader can read of a topic.
type Log struct {
	ID offsets.TopicID
	// Starts and Ends are by partition number, and equally long.
	Starts, Ends []int64
	Compacted    bool
}

// InputLogs describes a stage's sources and its inbox. It leaves out those that do not exist.
func InputLogs(ctx context.Context, stage *link.Stage) (map[string]Log, error) {
	described, err := Describe(ctx, stage.Client, stage.InputTopics()...)
	if err != nil {
		return nil, err
	}
	bounds, err := kafka.ListBounds(ctx, stage.Client, slices.Sorted(maps.Keys(described.Topics))...)
	if err != nil {
		return nil, err
	}
	logs := map[string]Log{}
	for name, t := range described.Topics {
		log := Log{ID: t.ID, Compacted: t.compacted()}
		for _, b := range bounds[name] {
			log.Starts, log.Ends = append(log.Starts, b.Start), append(log.Ends, b.Stable)
		}
		logs[name] = log
	}
	return logs, nil
}
