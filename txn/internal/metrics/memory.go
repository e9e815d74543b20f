package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/internal/budget"
)

// poolsCollector reports the pools of the process's memory, summed by their use.
func poolsCollector(pools func() map[string][]*budget.Pool) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for use, ofUse := range pools() {
			var sum budget.Usage
			for _, pool := range ofUse {
				u := pool.Usage()
				sum.Size, sum.Used, sum.Waiting = sum.Size+u.Size, sum.Used+u.Used, sum.Waiting+u.Waiting
			}
			report := func(name, help string, value int) {
				desc := prometheus.NewDesc("eosproc_memory_"+name, help, []string{"use"}, nil)
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), use)
			}
			report("share_bytes", "The part of the setting memory that is for this use.", sum.Size)
			report("used_bytes", "Memory that this use has now.", sum.Used)
			report("waiting", "Tasks, fetches or replies that wait for memory.", sum.Waiting)
		}
	})
}
