package topology

import (
	"slices"

	"github.com/eosproc/eosproc/topology/plan"
)

// linkStages tells each stage that keeps time which earlier stages it must wait for, and those stages
// where to mark their outputs. They keep time from then on, so the links run back through a chain.
func linkStages(stages []*plan.Stage) {
	readers, writers := map[string][]*plan.Stage{}, map[string][]*plan.Stage{}
	var timed []*plan.Stage
	for _, s := range stages {
		for _, topic := range s.Sources {
			readers[topic] = append(readers[topic], s)
		}
		for _, topic := range s.Rules.Written() {
			writers[topic] = append(writers[topic], s)
		}
		if s.Rules.KeepsTime() {
			timed = append(timed, s)
		}
	}
	for i := 0; i < len(timed); i++ {
		s := timed[i]
		later := reachedFrom(s, readers)
		for _, topic := range s.Sources {
			for _, writer := range writers[topic] {
				if later[writer] { // two stages that waited for each other would wait for ever
					continue
				}
				if !writer.Rules.KeepsTime() {
					timed = append(timed, writer)
				}
				link(writer, topic, s)
			}
		}
	}
}

func link(writer *plan.Stage, topic string, reader *plan.Stage) {
	if !slices.Contains(writer.Rules.Feeds, topic) {
		writer.Rules.Feeds = append(writer.Rules.Feeds, topic)
	}
	if reader.Rules.FedBy == nil {
		reader.Rules.FedBy = map[string][]string{}
	}
	reader.Rules.FedBy[topic] = append(reader.Rules.FedBy[topic], writer.Rules.ID)
	if !slices.Contains(reader.Earlier, writer) {
		reader.Earlier = append(reader.Earlier, writer)
	}
}

// reachedFrom returns first, and every stage that its records can reach.
func reachedFrom(first *plan.Stage, readers map[string][]*plan.Stage) map[*plan.Stage]bool {
	reached := map[*plan.Stage]bool{first: true}
	for queue := []*plan.Stage{first}; len(queue) > 0; queue = queue[1:] {
		for _, topic := range queue[0].Rules.Written() {
			for _, s := range readers[topic] {
				if !reached[s] {
					reached[s], queue = true, append(queue, s)
				}
			}
		}
	}
	return reached
}
