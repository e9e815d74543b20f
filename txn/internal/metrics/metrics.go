// Package metrics holds what the engine counts as it happens: transactions and restores by stage (metrics.go), and
// the local stores of the whole process (stores.go). What a task's checkpoint counts is in txn.TaskStatus instead.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
)

// Set is a process's metrics. It is a prometheus.Collector.
type Set struct {
	stages     map[string]*Stage
	collectors []prometheus.Collector
	stores     storeCollector
}

// Stage is one stage's metrics. Each is described where it is made.
type Stage struct {
	CommitSeconds, EndToEndSeconds                      prometheus.Observer
	Aborts, Restarts, Fences, ProducerRetries, Restored prometheus.Counter
	UnderReplicated                                     prometheus.Gauge
}

// New returns the metrics of some stages, all at zero.
func New(stages []*plan.Stage) *Set {
	s := &Set{stages: map[string]*Stage{}}
	s.collectors = append(s.collectors, &s.stores)
	for _, stage := range stages {
		s.stages[stage.Name] = s.newStage(prometheus.Labels{"stage": stage.Name})
	}
	return s
}

func (s *Set) newStage(labels prometheus.Labels) *Stage {
	counter := func(name, help string) prometheus.Counter {
		return register(s, prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}))
	}
	histogram := func(name, help string, doublings int) prometheus.Observer {
		buckets := prometheus.ExponentialBuckets(0.002, 2, doublings)
		return register(s, prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets}))
	}
	return &Stage{
		CommitSeconds:   histogram("eosproc_commit_seconds", "Time to write and commit one transaction.", 14),
		EndToEndSeconds: histogram("eosproc_end_to_end_seconds", "Time from the timestamp of a transaction's first input to its commit.", 20),
		Aborts:          counter("eosproc_aborts_total", "Transactions that failed, or whose outcome was unknown."),
		Restarts:        counter("eosproc_task_restarts_total", "Times that a task went back to its checkpoint after an error."),
		Fences:          counter("eosproc_fences_total", "Times that a task found itself fenced, by another owner or a timeout."),
		ProducerRetries: counter("eosproc_producer_retries_total", "Writes that were sent again, after a retriable error or no reply."),
		Restored:        counter("eosproc_restored_records_total", "Changelog records replayed into local stores."),
		UnderReplicated: register(s, prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "eosproc_under_replicated_partitions", Help: "Partitions of the stage's topics with a replica out of sync.", ConstLabels: labels,
		})),
	}
}

func register[C prometheus.Collector](s *Set, collector C) C {
	s.collectors = append(s.collectors, collector)
	return collector
}

// Of returns the metrics of one of the stages that New was given.
func (s *Set) Of(stage string) *Stage { return s.stages[stage] }

// WatchStores has the stores' metrics come from dir. Until then they are zero.
func (s *Set) WatchStores(dir *state.Dir) { s.stores.dir.Store(dir) }

// Describe implements prometheus.Collector.
func (s *Set) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range s.collectors {
		collector.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(out chan<- prometheus.Metric) {
	for _, collector := range s.collectors {
		collector.Collect(out)
	}
}
