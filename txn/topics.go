package txn

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topic is what the cluster says of a topic.
type topic struct {
	id         TopicID
	partitions int32
	replicas   int // of the partition with the fewest, as one that is being moved has more for a while
	configs    map[string]string
	// underReplicated counts the partitions with a replica out of sync.
	underReplicated int
}

// TopicID tells a topic from a recreated one of the same name.
type TopicID [16]byte

var topicIDText = base64.RawURLEncoding

// MarshalText writes the id as Kafka's tools show it.
func (id TopicID) MarshalText() ([]byte, error) { return topicIDText.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads the id as Kafka's tools show it.
func (id *TopicID) UnmarshalText(text []byte) error {
	decoded, err := topicIDText.AppendDecode(nil, text)
	copy(id[:], decoded)
	return err
}

const (
	configMaxBytes        = "max.message.bytes"
	configCleanup         = "cleanup.policy"
	configRetention       = "retention.ms"
	configRetentionBytes  = "retention.bytes"
	configDeleteRetention = "delete.retention.ms"
	configTimestampType   = "message.timestamp.type"
	configTimestampBefore = "message.timestamp.before.max.ms"
	configTimestampAfter  = "message.timestamp.after.max.ms"
	// configTimestampDifference limits both sides before Kafka 4.0.
	configTimestampDifference = "message.timestamp.difference.max.ms"
	configCompactionLag       = "min.compaction.lag.ms"
)

func (t topic) number(config string) int64 {
	n, _ := strconv.ParseInt(t.configs[config], 10, 64)
	return n
}

// topics is a description of some of a cluster's topics. It leaves out those that are missing.
type topics struct {
	cluster string
	brokers int
	byName  map[string]topic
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

func describeTopics(ctx context.Context, client kmsg.Requestor, names []string) (*topics, error) {
	metadata, err := requestMetadata(ctx, client, names)
	if err != nil {
		return nil, err
	}
	found := &topics{brokers: len(metadata.Brokers), byName: map[string]topic{}}
	if metadata.ClusterID != nil {
		found.cluster = *metadata.ClusterID
	}
	for _, t := range metadata.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); errors.Is(err, kerr.UnknownTopicOrPartition) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("describing topic %s: %w", *t.Topic, err)
		}
		described := topic{id: t.TopicID, partitions: int32(len(t.Partitions)), configs: map[string]string{}}
		for _, p := range t.Partitions {
			described.replicas = min(cmp.Or(described.replicas, len(p.Replicas)), len(p.Replicas))
			if len(p.ISR) < len(p.Replicas) {
				described.underReplicated++
			}
		}
		found.byName[*t.Topic] = described
	}
	return found, found.readConfigs(ctx, client)
}

func (ts *topics) readConfigs(ctx context.Context, client kmsg.Requestor) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name := range ts.byName {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
			ConfigNames: []string{
				configMaxBytes, configCleanup, configRetention, configRetentionBytes, configDeleteRetention, configCompactionLag,
				configTimestampType, configTimestampBefore, configTimestampAfter, configTimestampDifference,
			},
		})
	}
	if len(request.Resources) == 0 {
		return nil
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return fmt.Errorf("reading topic settings: %w", err)
	}
	for _, resource := range response.Resources {
		// Without the right to read a topic's settings, its size limit is taken for Kafka's default.
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
			return fmt.Errorf("reading the settings of topic %s: %w", resource.ResourceName, err)
		}
		for _, config := range resource.Configs {
			if config.Value != nil {
				ts.byName[resource.ResourceName].configs[config.Name] = *config.Value
			}
		}
	}
	return nil
}

// defaultMaxBytes is Kafka's default max.message.bytes.
const defaultMaxBytes = 1048588

func (t topic) maxBytes() int {
	if limit := t.number(configMaxBytes); limit > 0 {
		return int(min(limit, largestBatch))
	}
	return defaultMaxBytes
}

// byPartition returns a topic's listed offsets.
func byPartition(topic string, listed kadm.ListedOffsets, err error) ([]int64, error) {
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", topic, err)
	}
	offsets := make([]int64, len(listed[topic]))
	for p := range offsets {
		offsets[p] = listed[topic][int32(p)].Offset
	}
	return offsets, nil
}

// The times that ask ListOffsets for the ends of a log.
const (
	logEnd   = -1
	logStart = -2
)

// listOffset returns logStart or logEnd, the high watermark, of one partition.
func listOffset(ctx context.Context, client kmsg.Requestor, topic string, partition int32, which int64) (int64, error) {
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
	return 0, fmt.Errorf("listing the offsets of %s/%d: %w", topic, partition, cmp.Or[error](err, kerr.UnknownTopicOrPartition))
}
