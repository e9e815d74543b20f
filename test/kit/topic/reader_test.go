package topic

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestReaderSeesOnlyWhatWasCommitted(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.SeedTopics(1, "t"))
	must(err)
	defer cluster.Close()
	brokers := kgo.SeedBrokers(cluster.ListenAddrs()...)
	client, err := kgo.NewClient(brokers, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("t"))
	must(err)
	defer client.Close()
	for _, value := range []string{"first", "aborted", "second", "aborted"} {
		must(client.BeginTransaction())
		must(client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		must(client.EndTransaction(t.Context(), value != "aborted"))
	}
	ends, err := HighWatermarks(t.Context(), kadm.NewClient(client), "t")
	must(err)

	var values []string
	r := Reader{Topic: "t", Client: []kgo.Opt{brokers}, Patience: time.Minute, OnRecord: func(r *kgo.Record) { values = append(values, string(r.Value)) }}
	defer r.Close()
	must(r.ReadTo(t.Context(), ends))
	if !slices.Equal(values, []string{"first", "second"}) {
		t.Errorf("read %q", values)
	}
	r.Patience = 50 * time.Millisecond
	must(r.ReadCount(t.Context(), 2))
	if err := r.ReadCount(t.Context(), 3); !errors.Is(err, ErrSilent) {
		t.Errorf("waiting for a third record gave %v", err)
	}
}
