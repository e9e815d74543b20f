package kafka

import (
	"context"
	"errors"
	"fmt"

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

// Describe returns a topic's partitions and their leaders, or a *MissingTopicError.
func Describe(ctx context.Context, client *kgo.Client, topic string) (kadm.TopicDetail, error) {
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
