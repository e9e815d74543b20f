package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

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
