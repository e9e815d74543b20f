package topology

import (
	"slices"

	"github.com/eosproc/eosproc/topology/plan"
)

// linkStages connects each stage that keeps time to the earlier stages that write its sources. Its clock must not
// pass theirs, so they mark their progress in those topics. That makes them keep time too, so the links run back
// through a whole chain of stages.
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
		later := downstreamOf(s, readers)
		for _, topic := range s.Sources {
			for _, writer := range writers[topic] {
				if later[writer] { // Two stages that waited for each other would wait for ever.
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

// downstreamOf returns first, and every stage that its records can get to.
func downstreamOf(first *plan.Stage, readers map[string][]*plan.Stage) map[*plan.Stage]bool {
	found := map[*plan.Stage]bool{first: true}
	for queue := []*plan.Stage{first}; len(queue) > 0; queue = queue[1:] {
		for _, topic := range queue[0].Rules.Written() {
			for _, s := range readers[topic] {
				if !found[s] {
					found[s], queue = true, append(queue, s)
				}
			}
		}
	}
	return found
}

// findFedTopics tells each stage which of its outputs stay within the topology.
func findFedTopics(stages []*plan.Stage) {
	isRead := map[string]bool{}
	for _, stage := range stages {
		for _, topic := range stage.Sources {
			isRead[topic] = true
		}
	}
	for _, stage := range stages {
		for _, sink := range stage.Rules.AllSinks() {
			if isRead[sink.Topic] && !slices.Contains(stage.FedTopics, sink.Topic) {
				stage.FedTopics = append(stage.FedTopics, sink.Topic)
			}
		}
		if len(stage.FedTopics) == 0 {
			stage.Logic = ""
		}
	}
}
