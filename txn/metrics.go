package txn

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/state"
)

// metrics holds what the engine counts as it happens. What a task's checkpoint counts is in Tasks.
type metrics struct {
	commitSeconds, latencySeconds                       *prometheus.HistogramVec
	aborts, restarts, fences, producerRetries, restored *prometheus.CounterVec
	underReplicated                                     *prometheus.GaugeVec

	all []prometheus.Collector
	dir atomic.Pointer[state.Dir]
}

type stageMetrics struct {
	commitSeconds, latencySeconds                       prometheus.Observer
	aborts, restarts, fences, producerRetries, restored prometheus.Counter
	underReplicated                                     prometheus.Gauge
}

func newMetrics() *metrics {
	m, byStage := &metrics{}, []string{"stage"}
	counter := func(name, help string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, byStage)
		m.all = append(m.all, vec)
		return vec
	}
	histogram := func(name, help string, buckets int) *prometheus.HistogramVec {
		vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.002, 2, buckets)}, byStage)
		m.all = append(m.all, vec)
		return vec
	}
	m.commitSeconds = histogram("eosproc_commit_seconds", "Time to write and commit one transaction.", 14)
	m.latencySeconds = histogram("eosproc_end_to_end_seconds", "Time from the timestamp of a transaction's first input to its commit.", 20)
	m.aborts = counter("eosproc_aborts_total", "Transactions that failed, or whose outcome was unknown.")
	m.restarts = counter("eosproc_task_restarts_total", "Times that a task went back to its checkpoint after an error.")
	m.fences = counter("eosproc_fences_total", "Times that a task found itself fenced, by another owner or a timeout.")
	m.producerRetries = counter("eosproc_producer_retries_total", "Transactional requests that got no reply, and whose work was sent again.")
	m.restored = counter("eosproc_restored_records_total", "Changelog records replayed into local stores.")
	m.underReplicated = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "eosproc_under_replicated_partitions", Help: "Partitions of the stage's topics with a replica out of sync.",
	}, byStage)
	m.all = append(m.all, m.underReplicated)
	return m
}

func (m *metrics) of(stage string) stageMetrics {
	return stageMetrics{
		commitSeconds: m.commitSeconds.WithLabelValues(stage), latencySeconds: m.latencySeconds.WithLabelValues(stage),
		aborts: m.aborts.WithLabelValues(stage), restarts: m.restarts.WithLabelValues(stage), fences: m.fences.WithLabelValues(stage),
		producerRetries: m.producerRetries.WithLabelValues(stage), restored: m.restored.WithLabelValues(stage),
		underReplicated: m.underReplicated.WithLabelValues(stage),
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.all {
		collector.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.all {
		collector.Collect(out)
	}
}

// Collector returns the engine's metrics of transactions, restores and local stores.
func (e *Engine) Collector() prometheus.Collector { return e.metrics }
