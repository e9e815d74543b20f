// Package topics describes a stage's topics, says what they lack, and creates or grows them.
//
// Read describe.go first. needs.go says what a stage requires of each topic, provide.go supplies it, and ends.go
// asks where logs begin and end.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
)

// Topic is what the cluster says of a topic.
type Topic struct {
	ID         offsets.TopicID
	Partitions int32
	// Settings is empty if this user may not read them.
	Settings map[string]string

	// leaders and leaderEpochs are by partition number.
	leaders, leaderEpochs []int32
	// replicas is the fewest that any partition has, since one that is being moved has more for a while.
	replicas int
	// underReplicated counts the partitions with a replica out of sync.
	underReplicated int
}

// Description holds some of a cluster's topics. It never changes once it is made.
type Description struct {
	ClusterID string
	// Topics leaves out those that do not exist.
	Topics map[string]Topic

	brokers int
	// addresses is by broker id.
	addresses map[int32]string
	// absent holds the topics that the brokers said do not exist.
	absent []string
}

// Has reports whether a topic exists.
func (d *Description) Has(name string) bool {
	_, exists := d.Topics[name]
	return exists
}

// Answered reports that the brokers told of a topic, if only that it does not exist.
func (d *Description) Answered(name string) bool {
	return d.Has(name) || slices.Contains(d.absent, name)
}

// Partitions lists the partitions of some topics, each topic's by number.
func (d *Description) Partitions(names ...string) (partitions []offsets.Partition) {
	for _, name := range names {
		for number := range d.Topics[name].Partitions {
			partitions = append(partitions, offsets.Partition{Topic: name, Number: number})
		}
	}
	return partitions
}

// Leader returns the address and the epoch of a partition's leader. The address is empty if it has none.
func (d *Description) Leader(p offsets.Partition) (address string, epoch int32) {
	t := d.Topics[p.Topic]
	if p.Number < 0 || int(p.Number) >= len(t.leaders) {
		return "", 0
	}
	return d.addresses[t.leaders[p.Number]], t.leaderEpochs[p.Number]
}

// Widest returns the most partitions that any of the topics has. For a stage's sources that is its number of tasks.
func (d *Description) Widest(names []string) (count int32) {
	for _, name := range names {
		count = max(count, d.Topics[name].Partitions)
	}
	return count
}

// UnderReplicated counts the partitions that have a replica out of sync.
func (d *Description) UnderReplicated() (count int) {
	for _, t := range d.Topics {
		count += t.underReplicated
	}
	return count
}

// Describe asks for the topics' partitions and settings. It never creates a topic.
func Describe(ctx context.Context, client kmsg.Requestor, names ...string) (*Description, error) {
	d, err := describeLeaders(ctx, client, names)
	if err != nil {
		return nil, err
	}
	return d, d.readSettings(ctx, client)
}

// DescribeLeaders is a quick Describe without the settings. It returns what it learned also when it fails, and
// Answered then tells which topics that covers.
func DescribeLeaders(ctx context.Context, client kmsg.Requestor, names ...string) (*Description, error) {
	ctx, cancel := context.WithTimeout(ctx, QuickTimeout)
	defer cancel()
	return describeLeaders(ctx, client, names)
}

func describeLeaders(ctx context.Context, client kmsg.Requestor, names []string) (_ *Description, failure error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	metadata, err := request.RequestWith(ctx, client)
	if err == nil && len(metadata.Brokers) == 0 { // A broker under ZooKeeper answers so at first, and knows no topic.
		err = errors.New("the broker has just started, and has not heard from the controller yet")
	}
	if err != nil {
		return new(Description), fmt.Errorf("describing topics: %w", err)
	}
	d := &Description{brokers: len(metadata.Brokers), Topics: map[string]Topic{}, addresses: map[int32]string{}}
	for _, b := range metadata.Brokers {
		d.addresses[b.NodeID] = kafka.Address(b.Host, b.Port)
	}
	if metadata.ClusterID != nil {
		d.ClusterID = *metadata.ClusterID
	}
	for _, t := range metadata.Topics {
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case err == nil:
			d.Topics[*t.Topic] = topicIn(t)
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			d.absent = append(d.absent, *t.Topic)
		default:
			failure = cmp.Or(failure, fmt.Errorf("describing topic %s: %w", *t.Topic, err))
		}
	}
	return d, failure
}

func topicIn(metadata kmsg.MetadataResponseTopic) Topic {
	count := int32(len(metadata.Partitions))
	t := Topic{ID: metadata.TopicID, Partitions: count, Settings: map[string]string{}, leaders: make([]int32, count), leaderEpochs: make([]int32, count)}
	for _, p := range metadata.Partitions {
		if p.Partition >= 0 && p.Partition < count {
			t.leaders[p.Partition], t.leaderEpochs[p.Partition] = p.Leader, p.LeaderEpoch
		}
		t.replicas = min(cmp.Or(t.replicas, len(p.Replicas)), len(p.Replicas))
		if len(p.ISR) < len(p.Replicas) {
			t.underReplicated++
		}
	}
	return t
}

func (d *Description) readSettings(ctx context.Context, client kmsg.Requestor) error {
	if len(d.Topics) == 0 {
		return nil
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name := range d.Topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: describedSettings,
		})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return fmt.Errorf("reading topic settings: %w", err)
	}
	for _, resource := range response.Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
			return fmt.Errorf("reading the settings of topic %s: %w", resource.ResourceName, err)
		}
		for _, config := range resource.Configs {
			if config.Value != nil {
				d.Topics[resource.ResourceName].Settings[config.Name] = *config.Value
			}
		}
	}
	return nil
}
