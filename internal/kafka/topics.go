package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cmp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// MissingTopicError names a topic that the cluster does not have.
type MissingTopicError struct {
	Topic string
}

func (e *MissingTopicError) Error() string {
	return fmt.Sprintf("topic %q does not exist; check its name, or create it", e.Topic)
}

// Describe returns a topic's partitions and their leaders, or a *MissingTopicError. Brokers learn of a new
// topic a moment after its creation is confirmed, so it looks for a second before it says so.
func Describe(ctx context.Context, client *kgo.Client, topic string) (kadm.TopicDetail, error) {
	for deadline := time.Now().Add(time.Second); ; time.Sleep(attemptPause) {
		detail, err := describeOnce(ctx, client, topic)
		if _, missing := errors.AsType[*MissingTopicError](err); !missing || time.Now().After(deadline) {
			return detail, err
		}
	}
}

func describeOnce(ctx context.Context, client *kgo.Client, topic string) (kadm.TopicDetail, error) {
	metadata, err := kadm.NewClient(client).Metadata(ctx, topic)
	detail, listed := metadata.Topics[topic]
	if err == nil {
		err = detail.Err
	}
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return detail, fmt.Errorf("this user may not see topic %q; grant it access in Kafka's ACLs", topic)
	case errors.Is(err, kerr.UnknownTopicOrPartition), err == nil && !listed:
		return detail, &MissingTopicError{Topic: topic}
	case err != nil:
		return detail, fmt.Errorf("look up topic %q: %w", topic, err)
	}
	return detail, nil
}

// Settings are a topic's or a broker's. They are empty if they could not be read.
type Settings map[string]string

// TopicSettings needs the right DescribeConfigs, which a user who may read and write the topic can lack.
func TopicSettings(ctx context.Context, client *kgo.Client, topic string) (Settings, error) {
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	return settingsIn(described, topic, err)
}

// BrokerSettings needs the right DescribeConfigs on the cluster.
func BrokerSettings(ctx context.Context, client *kgo.Client, broker int32) (Settings, error) {
	described, err := kadm.NewClient(client).DescribeBrokerConfigs(ctx, broker)
	return settingsIn(described, strconv.Itoa(int(broker)), err)
}

func settingsIn(described kadm.ResourceConfigs, name string, err error) (Settings, error) {
	resource, absent := described.On(name, nil)
	settings := Settings{}
	for _, config := range resource.Configs {
		settings[config.Key] = config.MaybeValue()
	}
	return settings, cmp.Or(err, absent, resource.Err)
}

// Number reports false for a setting that is absent or no number.
func (s Settings) Number(name string) (int64, bool) {
	n, err := strconv.ParseInt(s[name], 10, 64)
	return n, err == nil
}

// Compacted reports that a topic keeps only the last record of each key.
func (s Settings) Compacted() bool { return strings.Contains(s["cleanup.policy"], "compact") }
