package kafka

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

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
