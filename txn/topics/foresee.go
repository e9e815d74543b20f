package topics

import (
	"maps"

	"github.com/eosproc/eosproc/topology/plan"
)

// Foresee describes the known topics together with those that the stages would create.
func Foresee(stages []*plan.Stage, known map[string]Topic) *Description {
	d := &Description{Topics: map[string]Topic{}}
	maps.Copy(d.Topics, known)
	for range stages { // Each pass gets one stage further along a chain.
		for _, stage := range stages {
			for _, n := range needsOf(stage, d) {
				if !d.Has(n.name) && d.Widest(stage.Sources) > 0 {
					d.Topics[n.name] = Topic{Partitions: n.partitions, Settings: n.required}
				}
			}
		}
	}
	return d
}
