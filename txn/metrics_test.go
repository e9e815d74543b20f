package txn_test

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/ops/monitor"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn"
)

// metered is a copying stage on a broker that can be told to fail its writes.
type metered struct {
	*testing.T
	cluster *kfake.Cluster
	failing atomic.Bool
}

func newMetered(t *testing.T) *metered {
	m := &metered{T: t}
	var err error
	m.cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in"))
	m.must(err)
	t.Cleanup(m.cluster.Close)
	m.cluster.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		m.cluster.KeepControl()
		request, response := r.(*kmsg.ProduceRequest), r.ResponseKind().(*kmsg.ProduceResponse)
		for _, topic := range request.Topics {
			failure := kmsg.NewProduceResponseTopicPartition()
			failure.ErrorCode = kerr.NotEnoughReplicas.Code
			response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{
				Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{failure},
			})
		}
		return response, nil, request.TransactionID != nil && m.failing.Load()
	})
	return m
}

func (m *metered) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// run starts an instance with an empty state folder, until t ends.
func (m *metered) run(t *testing.T) prometheus.Gatherer {
	const file = "{name: t, kafka: {brokers: '%s'}, stages: [{name: s, source: {topic: in}, sinks: [{topic: out}]}]}"
	p, err := topology.Parse("topology.yaml", fmt.Appendf(nil, file, m.cluster.ListenAddrs()[0]), topology.Options{})
	m.must(err)
	p.StateDir = t.TempDir()
	engine, ended := txn.New(p, slog.New(slog.DiscardHandler)), make(chan error)
	go func() { ended <- engine.Run(t.Context()) }()
	t.Cleanup(func() { m.must(<-ended) })
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor.Collector(engine))
	return registry
}

func (m *metered) send(records int) {
	client, err := kgo.NewClient(kgo.SeedBrokers(m.cluster.ListenAddrs()...))
	m.must(err)
	defer client.Close()
	for range records {
		m.must(client.ProduceSync(m.Context(), &kgo.Record{Topic: "in", Key: []byte("k"), Value: []byte("v")}).FirstErr())
	}
}

func sumOf(t *testing.T, metrics prometheus.Gatherer, name string) (sum float64) {
	families, err := metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.Metric {
			if family.GetName() == "eosproc_"+name {
				sum += series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func awaitAtLeast(t *testing.T, metrics prometheus.Gatherer, name string, want float64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); sumOf(t, metrics, name) < want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s is %v, want %v", name, sumOf(t, metrics, name), want)
		}
	}
}

func TestMetricsOfATaskThatMovesAndCannotWrite(t *testing.T) {
	m := newMetered(t)
	t.Run("first owner", func(t *testing.T) {
		m.send(5)
		metrics := m.run(t)
		awaitAtLeast(t, metrics, "records_total", 5)
		awaitAtLeast(t, metrics, "store_open", 1)
	})
	t.Run("second owner", func(t *testing.T) {
		m.failing.Store(true) // So it never gets as far as fetching.
		metrics := m.run(t)
		m.send(3)
		awaitAtLeast(t, metrics, "lag_records", 3)
		m.send(4)
		awaitAtLeast(t, metrics, "lag_records", 7)
		awaitAtLeast(t, metrics, "producer_retries_total", 1)
		m.failing.Store(false)
		awaitAtLeast(t, metrics, "lifetime_records", 12)
		if own, lag := sumOf(t, metrics, "records_total"), sumOf(t, metrics, "lag_records"); own != 7 || lag != 0 {
			t.Errorf("it counts %v records as its own, with a lag of %v; want 7 and 0", own, lag)
		}
	})
}
