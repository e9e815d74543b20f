package txn

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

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
	m.producerRetries = counter("eosproc_producer_retries_total", "Writes that were sent again, after a retriable error or no reply.")
	m.restored = counter("eosproc_restored_records_total", "Changelog records replayed into local stores.")
	m.underReplicated = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "eosproc_under_replicated_partitions", Help: "Partitions of the stage's topics with a replica out of sync.",
	}, byStage)
	m.all = append(m.all, m.underReplicated, storeCollector{&m.dir})
	return m
}

// storeMetrics are for the whole process, whose stores share one budget.
var storeMetrics = []storeMetric{
	storeGauge("open", "Stores that are open.", func(s state.Stats) int64 { return s.Stores }),
	storeGauge("cache_bytes", "Memory of the caches, filters and uncommitted changes.", func(s state.Stats) int64 { return s.CacheBytes }),
	storeGauge("cached_keys", "Entries in the caches.", func(s state.Stats) int64 { return s.CachedKeys }),
	storeGauge("disk_bytes", "Disk space of the open Pebble databases.", func(s state.Stats) int64 { return s.DiskBytes }),
	storeCounter("cache_hits_total", "Reads answered from memory.", func(s state.Stats) int64 { return s.Hits }),
	storeCounter("cache_misses_total", "Reads that waited for Pebble.", func(s state.Stats) int64 { return s.Misses }),
	storeCounter("pebble_reads_total", "Entries looked up in Pebble, also ahead of need.", func(s state.Stats) int64 { return s.Reads }),
	storeCounter("applies_total", "Batches of committed changes written to Pebble.", func(s state.Stats) int64 { return s.Applies }),
	storeCounter("applied_keys_total", "Entries written to Pebble.", func(s state.Stats) int64 { return s.AppliedKeys }),
	storeCounter("rebuilds_total", "Stores that were opened empty.", func(s state.Stats) int64 { return s.Rebuilds }),
}

type storeMetric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(state.Stats) int64
}

func storeGauge(name, help string, read func(state.Stats) int64) storeMetric {
	return storeMetric{prometheus.NewDesc("eosproc_store_"+name, help, nil, nil), prometheus.GaugeValue, read}
}

func storeCounter(name, help string, read func(state.Stats) int64) storeMetric {
	m := storeGauge(name, help, read)
	m.kind = prometheus.CounterValue
	return m
}

type storeCollector struct{ dir *atomic.Pointer[state.Dir] }

func (storeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range storeMetrics {
		out <- m.desc
	}
}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	var stats state.Stats
	if dir := c.dir.Load(); dir != nil {
		stats = dir.Stats()
	}
	for _, m := range storeMetrics {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, float64(m.read(stats)))
	}
}

// retryCounter counts the produce requests that a broker turned away with a retriable error, such as
// NOT_ENOUGH_REPLICAS. franz-go has no hook for them, but logs why it then refreshes its metadata.
// Refusals that share a refresh count once.
type retryCounter struct{ retries prometheus.Counter }

func (retryCounter) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (c retryCounter) Log(_ kgo.LogLevel, _ string, fields ...any) {
	if len(fields) == 2 && fields[0] == "why" && fields[1] == "produce request had retry batches" {
		c.retries.Inc()
	}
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
