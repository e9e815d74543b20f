package setup

import (
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/fatal"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/topics"
)

// CheckTopics fails if the topics no longer fit the agreement. before is the description that the stage has
// worked with so far, or nil.
func CheckTopics(stage *link.Stage, agreed *journal.Agreement, before, now *topics.Description) error {
	if name := stage.Rules.Changelog(); now.Topics[name].ID != agreed.Changelog {
		return changelog.Lost(name)
	}
	if name := stage.Rules.Journal(); before != nil && now.Topics[name].ID != before.Topics[name].ID {
		return journal.Lost(name)
	}
	if count := now.Widest(stage.Sources); count < agreed.Homes {
		return fatal.Errorf("the stage has %d homes (tasks that own keys), but its widest source has only %d partitions: it was recreated or replaced. "+
			"Add partitions to it, or start over with `eosproc reset --clear-state`", agreed.Homes, count)
	}
	for _, sink := range stage.Rules.AllSinks() {
		if want, has := SinkPartitions(stage, agreed, sink.Topic), now.Topics[sink.Topic].Partitions; has < want {
			return fatal.Errorf("the sink %s has %d partitions, but the stage spreads keys over %d: add partitions, or set the sink's `partitions`", sink.Topic, has, want)
		}
	}
	return nil
}

// SinkPartitions returns the number of partitions that keys are spread over in a sink topic. It is the same for
// all the sinks of one topic, so that a key has one partition there.
func SinkPartitions(stage *link.Stage, agreed *journal.Agreement, topic string) int32 {
	for _, sink := range stage.Rules.AllSinks() {
		if sink.Topic == topic && sink.Partitions > 0 {
			return sink.Partitions
		}
	}
	return agreed.Sinks[topic]
}
