// Package topics describes a stage's topics, says what they lack, and creates or grows them.
//
// Read describe.go first. needs.go says what a stage requires of each topic, and provide.go supplies it.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
)

// Topic is what the cluster says of a topic.
type Topic struct {
	ID         offsets.TopicID
	Partitions int32
	// Settings is empty if this user may not read them.
	Settings map[string]string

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
}

// Has reports whether a topic exists.
func (d *Description) Has(name string) bool {
	_, exists := d.Topics[name]
	return exists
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
	metadata, err := requestMetadata(ctx, client, names)
	if err != nil {
		return nil, err
	}
	d := &Description{brokers: len(metadata.Brokers), Topics: map[string]Topic{}}
	if metadata.ClusterID != nil {
		d.ClusterID = *metadata.ClusterID
	}
	for _, t := range metadata.Topics {
		if err := failureOf(t); err != nil {
			return nil, err
		}
		if t.ErrorCode == 0 {
			d.Topics[*t.Topic] = topicIn(t)
		}
	}
	return d, d.readSettings(ctx, client)
}

func requestMetadata(ctx context.Context, client kmsg.Requestor, names []string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	metadata, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("describing topics: %w", err)
	}
	return metadata, nil
}

// failureOf returns nil also for a topic that does not exist, since that is an answer.
func failureOf(t kmsg.MetadataResponseTopic) error {
	if err := kerr.ErrorForCode(t.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("describing topic %s: %w", *t.Topic, err)
	}
	return nil
}

func topicIn(metadata kmsg.MetadataResponseTopic) Topic {
	t := Topic{ID: metadata.TopicID, Partitions: int32(len(metadata.Partitions)), Settings: map[string]string{}}
	for _, p := range metadata.Partitions {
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
