package embedded

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func start(t *testing.T, o Options) *Broker {
	t.Helper()
	broker, err := Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return broker
}

func TestLargeRecordSurvivesARestartAndReachesAGroup(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	connect := func(b *Broker, opts ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(b.Addr()))...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return client
	}
	options := Options{DataDir: t.TempDir(), Topics: map[string]int32{"in": 2}}
	value := make([]byte, 8<<20)
	_, _ = rand.Read(value)

	first := start(t, options)
	producer := connect(first, kgo.ProducerBatchMaxBytes(maxBatchBytes))
	if err := producer.ProduceSync(ctx, &kgo.Record{Topic: "in", Value: value}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	first.Close()

	consumer := connect(start(t, options), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"), kgo.SessionTimeout(8*time.Second))
	fetches := consumer.PollFetches(ctx)
	if records := fetches.Records(); len(records) != 1 || !bytes.Equal(records[0].Value, value) {
		t.Errorf("%d records, %v", len(records), fetches.Err())
	}
}

func TestTakenPortIsAnError(t *testing.T) {
	host, port, _ := net.SplitHostPort(start(t, Options{}).Addr())
	n, _ := strconv.Atoi(port)
	if _, err := Start(Options{Port: n}); err == nil || host != "127.0.0.1" {
		t.Errorf("host %s, second start: %v", host, err)
	}
}
