package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/clock"
)

// Kafka's isolation levels.
const (
	readUncommitted int8 = iota
	readCommitted
)

// leaders is the partitions that some topics have now. A clock never uses a cached one, since a mark that
// left out a new partition would let it pass that partition's records.
type leaders struct {
	epochs map[string][]int32 // by topic and partition; a topic that does not exist has none
	ids    map[string]TopicID
}

// describeLeaders leaves out the topics that it fails for.
func describeLeaders(ctx context.Context, client kmsg.Requestor, topics []string) (_ leaders, failure error) {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	metadata, err := requestMetadata(ctx, client, topics)
	if err != nil {
		return leaders{}, err
	}
	found := leaders{epochs: map[string][]int32{}, ids: map[string]TopicID{}}
	for _, t := range metadata.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			failure = fmt.Errorf("describing topic %s: %w", *t.Topic, err)
			continue
		}
		epochs := make([]int32, len(t.Partitions))
		for _, p := range t.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(epochs) {
				epochs[p.Partition] = p.LeaderEpoch
			}
		}
		found.epochs[*t.Topic], found.ids[*t.Topic] = epochs, t.TopicID
	}
	return found, failure
}

func (l leaders) described(topic string) bool { return l.epochs[topic] != nil }

// widest returns the most partitions that any of the topics has.
func (l leaders) widest(topics []string) (count int32) {
	for _, topic := range topics {
		count = max(count, int32(len(l.epochs[topic])))
	}
	return count
}

func (l leaders) of(topic string) iter.Seq[clock.Partition] {
	return func(yield func(clock.Partition) bool) {
		for number := range int32(len(l.epochs[topic])) {
			if !yield(clock.Partition{Topic: topic, Number: number}) {
				return
			}
		}
	}
}

// ends returns where the topics' partitions end, as far as the brokers answered. It names each leader's
// epoch, so that a broker that has been replaced as leader cannot give an end that is out of date.
func (l leaders) ends(ctx context.Context, client kmsg.Requestor, topics []string, isolation int8) (map[clock.Partition]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for _, topic := range topics {
		wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for number, epoch := range l.epochs[topic] {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.CurrentLeaderEpoch, p.Timestamp = int32(number), epoch, logEnd
			wanted.Partitions = append(wanted.Partitions, p)
		}
		if len(wanted.Partitions) > 0 {
			request.Topics = append(request.Topics, wanted)
		}
	}
	if len(request.Topics) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		err = fmt.Errorf("asking where %s ends: %w", request.Topics[0].Topic, err)
	}
	if response == nil {
		return nil, err
	}
	ends := map[clock.Partition]int64{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if at := (clock.Partition{Topic: t.Topic, Number: p.Partition}); p.ErrorCode == 0 && p.Offset >= 0 {
				ends[at] = p.Offset
			} else if p.ErrorCode != 0 {
				err = cmp.Or(err, fmt.Errorf("asking where %s ends: %w", at, kerr.ErrorForCode(p.ErrorCode)))
			}
		}
	}
	return ends, err
}
