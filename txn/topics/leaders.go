package topics

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
)

// Leaders is the partitions that some topics have at this moment. It is cheaper to get than a Description.
// The stage's clock never uses a cached one, since it could then pass the records of a new partition.
type Leaders struct {
	// epochs is by topic and partition. A topic that does not exist has an empty list.
	epochs map[string][]int32
	ids    map[string]offsets.TopicID
}

// DescribeLeaders returns what it learned also when it fails. It leaves out the topics that it failed for.
func DescribeLeaders(ctx context.Context, client kmsg.Requestor, names ...string) (_ Leaders, failure error) {
	ctx, cancel := context.WithTimeout(ctx, QuickTimeout)
	defer cancel()
	metadata, err := requestMetadata(ctx, client, names)
	if err != nil {
		return Leaders{}, err
	}
	found := Leaders{epochs: map[string][]int32{}, ids: map[string]offsets.TopicID{}}
	for _, t := range metadata.Topics {
		if err := failureOf(t); err != nil {
			failure = err
		} else {
			found.epochs[*t.Topic], found.ids[*t.Topic] = leaderEpochs(t), t.TopicID
		}
	}
	return found, failure
}

func leaderEpochs(t kmsg.MetadataResponseTopic) []int32 {
	epochs := make([]int32, len(t.Partitions))
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(epochs) {
			epochs[p.Partition] = p.LeaderEpoch
		}
	}
	return epochs
}

// Answered reports that the brokers told of a topic, if only that it does not exist.
func (l Leaders) Answered(topic string) bool { return l.epochs[topic] != nil }

// ID returns a topic's id.
func (l Leaders) ID(topic string) offsets.TopicID { return l.ids[topic] }

// Widest returns the most partitions that any of the topics has.
func (l Leaders) Widest(names ...string) (count int32) {
	for _, name := range names {
		count = max(count, int32(len(l.epochs[name])))
	}
	return count
}

// Partitions lists a topic's partitions by number.
func (l Leaders) Partitions(topic string) []offsets.Partition {
	partitions := make([]offsets.Partition, len(l.epochs[topic]))
	for i := range partitions {
		partitions[i] = offsets.Partition{Topic: topic, Number: int32(i)}
	}
	return partitions
}

// Ends returns where the topics' partitions end, as far as the brokers answered. It names each leader's
// epoch, so that a broker that has been replaced as leader cannot give an end that is out of date.
func (l Leaders) Ends(ctx context.Context, client kmsg.Requestor, isolation Isolation, names ...string) (map[offsets.Partition]int64, error) {
	var partitions []offsets.Partition
	for _, name := range names {
		partitions = append(partitions, l.Partitions(name)...)
	}
	return listEnds(ctx, client, isolation, partitions, func(p offsets.Partition) int32 { return l.epochs[p.Topic][p.Number] })
}
