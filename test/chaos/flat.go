//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/test/kit/metrics"
)

// judgedAfter is the shortest run whose trends mean anything: before it, the caches are still filling.
const judgedAfter = 10 * time.Minute

// A trend follows one figure of the instance that is never killed.
type trend struct {
	Name   string  `json:"name"`
	Middle float64 `json:"middle_third"`
	Last   float64 `json:"last_third"`
	// Limit is the most that Last may be.
	Limit float64 `json:"limit"`
	Peak  float64 `json:"peak"`

	series      string
	unit, slack float64
	samples     []float64
}

func newTrends() []*trend {
	const mib = 1 << 20
	return []*trend{
		{Name: "goroutines", series: "go_goroutines", unit: 1, slack: 10},
		{Name: "open files", series: "process_open_fds", unit: 1, slack: 10},
		{Name: "heap, MiB", series: "go_memstats_heap_alloc_bytes", unit: mib, slack: 8},
		{Name: "resident, MiB", series: "process_resident_memory_bytes", unit: mib, slack: 8},
	}
}

// watch samples the survivor every second in which it has tasks, until stop is called.
func (r *rig) watch(trends []*trend) (stop func()) {
	return r.every(time.Second, func(ctx context.Context) {
		if page, err := metrics.Scrape(ctx, r.instances[survivor].http); err == nil && len(runningTasks(page)) > 0 {
			for _, t := range trends {
				t.samples = append(t.samples, page[t.series]/t.unit)
			}
		}
	})
}

// judge compares lower quartiles. A leak raises the floor, while garbage and a share of a dead peer's
// tasks only add peaks.
func (t *trend) judge() error {
	third := len(t.samples) / 3
	if third == 0 || slices.Min(t.samples) == 0 {
		return fmt.Errorf("/metrics gave too few samples of %s", t.Name)
	}
	floor := func(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/4] }
	t.Middle, t.Last, t.Peak = floor(t.samples[third:2*third]), floor(t.samples[2*third:]), slices.Max(t.samples)
	if t.Limit = t.Middle*1.2 + t.slack; t.Last > t.Limit {
		return fmt.Errorf("%s rose from %.0f to %.0f, past %.0f", t.Name, t.Middle, t.Last, t.Limit)
	}
	return nil
}
