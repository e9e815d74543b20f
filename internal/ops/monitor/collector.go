package monitor

import "github.com/prometheus/client_golang/prometheus"

// Collector returns all of an engine's metrics, and none of the process's.
func Collector(engine Engine) prometheus.Collector {
	registry := prometheus.NewRegistry()
	registry.MustRegister(taskCollector{engine}, engine.Collector())
	return registry
}
