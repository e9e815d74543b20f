package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// silentAfter is how long no broker must have answered before that is trouble.
const silentAfter = 5 * time.Second

// watchKafka tells every stage's board while no broker answers, until ctx ends. An idle task would not notice,
// since it only waits for its next fetch.
func (e *Engine) watchKafka(ctx context.Context, client *kgo.Client) {
	for answered := time.Now(); wait.Sleep(ctx, time.Second) == nil; {
		if err := askAnyBroker(ctx, client); err == nil {
			answered = time.Now()
			e.clearSilence()
		} else if time.Since(answered) >= silentAfter && ctx.Err() == nil {
			e.raiseSilence(answered, fault.Explain(err, ""))
		}
	}
}

// askAnyBroker asks all brokers at once if the first does not answer, so that one that hangs is not taken for all.
func askAnyBroker(ctx context.Context, client *kgo.Client) error {
	brokers := append(client.DiscoveredBrokers(), client.SeedBrokers()...)
	err := askBroker(ctx, brokers[0])
	if err == nil {
		return nil
	}
	answers := make(chan error, len(brokers))
	for _, broker := range brokers {
		go func() { answers <- askBroker(ctx, broker) }()
	}
	for range brokers {
		if <-answers == nil {
			return nil
		}
	}
	return err
}

func askBroker(ctx context.Context, broker *kgo.Broker) error {
	ctx, cancel := context.WithTimeout(ctx, silentAfter)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // A nil list would ask for every topic.
	_, err := broker.Request(ctx, request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no reply within %s", silentAfter)
	}
	return err
}

func (e *Engine) raiseSilence(since time.Time, cause error) {
	isNew := false
	for _, planned := range e.process.plan.Stages {
		isNew = planned.Troubles.Raise(trouble.Trouble{
			Place: trouble.OfStage(trouble.KafkaSilent), Since: since, Summary: fmt.Sprintf("No Kafka broker answers this instance: %v", cause),
		})
	}
	if isNew {
		e.log.Error("no Kafka broker answers, so every stage waits", "error", cause)
	}
}

func (e *Engine) clearSilence() {
	ended := false
	for _, planned := range e.process.plan.Stages {
		ended = planned.Troubles.Clear(trouble.OfStage(trouble.KafkaSilent))
	}
	if ended {
		e.log.Info("Kafka answers again")
	}
}
