package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/state"
)

// storeMetrics are for the whole process, whose stores share one budget.
var storeMetrics = []storeMetric{
	storeGauge("open", "Stores that are open.", func(s state.Stats) int64 { return s.Stores }),
	storeGauge("cache_bytes", "Memory of the caches and their filters, without uncommitted changes.", func(s state.Stats) int64 { return s.CacheBytes }),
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

type storeCollector struct{ dir atomic.Pointer[state.Dir] }

func (*storeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range storeMetrics {
		out <- m.desc
	}
}

func (c *storeCollector) Collect(out chan<- prometheus.Metric) {
	var stats state.Stats
	if dir := c.dir.Load(); dir != nil {
		stats = dir.Stats()
	}
	for _, m := range storeMetrics {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, float64(m.read(stats)))
	}
}
