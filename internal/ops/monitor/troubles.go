package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/internal/trouble"
)

var troubleAge = prometheus.NewDesc("eosproc_trouble_seconds",
	"How long something has held up the stage in this instance. There is no series while nothing does.", []string{"stage", "kind", "step"}, nil)

// troubleCollector has one series for all tasks with one kind of trouble, so that one cause makes one alert.
type troubleCollector struct{ engine Engine }

func (troubleCollector) Describe(out chan<- *prometheus.Desc) { out <- troubleAge }

func (c troubleCollector) Collect(out chan<- prometheus.Metric) {
	for stage, oldestFirst := range c.engine.Troubles() {
		emitted := map[trouble.Place]bool{}
		for _, t := range oldestFirst {
			if series := trouble.OfStep(t.Kind, t.Step); !emitted[series] {
				emitted[series] = true
				out <- prometheus.MustNewConstMetric(troubleAge, gauge, secondsSince(t.Since), stage, string(t.Kind), t.Step)
			}
		}
	}
}
