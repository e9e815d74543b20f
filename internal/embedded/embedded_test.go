package embedded

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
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

func connect(t *testing.T, b *Broker, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(b.Addr()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestFullFetchHidesAbortedRecords(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	broker := start(t, Options{Topics: map[string]int32{"in": 1}})
	producer := connect(t, broker, kgo.TransactionalID("p"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		record := &kgo.Record{Topic: "in", Value: []byte(strconv.FormatBool(end == kgo.TryCommit))}
		if err := errors.Join(producer.BeginTransaction(), producer.ProduceSync(ctx, record).FirstErr(), producer.EndTransaction(ctx, end)); err != nil {
			t.Fatal(err)
		}
	}
	consumer := connect(t, broker, kgo.ConsumeTopics("in"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(1))
	if records := consumer.PollRecords(ctx, 1).Records(); len(records) != 1 || string(records[0].Value) != "true" {
		t.Errorf("the first record read is not the committed one: %v", records)
	}
}

func TestLargeRecordReachesAGroup(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	value := make([]byte, 8<<20)
	_, _ = rand.Read(value)

	broker := start(t, Options{Topics: map[string]int32{"in": 2}})
	producer := connect(t, broker, kgo.ProducerBatchMaxBytes(maxBatchBytes))
	if err := producer.ProduceSync(ctx, &kgo.Record{Topic: "in", Value: value}).FirstErr(); err != nil {
		t.Fatal(err)
	}

	consumer := connect(t, broker, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"), kgo.SessionTimeout(8*time.Second))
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
