package verify

import (
	"context"
	"slices"

	"github.com/eosproc/eosproc/processor/core"
)

// sinkTopic is what can be demanded of one output topic.
type sinkTopic struct {
	*Sink
	index int

	rekeyed  bool         // a record's key may not be its input's
	respread bool         // the topology sets its partition count, and may have changed it
	shared   bool         // more than one sink or generation writes it, so equal records prove nothing
	open     bool         // it may hold records that the audit cannot foresee
	keysOnly bool         // its values cannot be foreseen
	mayLack  bool         // any record may rightly be missing
	inLoop   bool         // what is written to it can come back to the stage
	blind    bool         // a record whose outputs are unknown may have written to it
	assumes  *expectation // an assumed turn that may have written under any key

	retention retention
	readFrom  []int64 // see findReaders
}

func (a *audit) topic(name string) *sinkTopic {
	for _, t := range a.topics {
		if t.Topic == name {
			return t
		}
	}
	return nil
}

func (t *sinkTopic) about(why string) string { return "sink " + t.Topic + ": " + why }

func (a *audit) limitSink(t *sinkTopic, why string) { a.limit(t.about(why)) }

func (a *audit) describeSinks(ctx context.Context) error {
	a.listSinks()
	for _, t := range a.topics {
		if _, exists := a.cut.after[t.Topic]; !exists || a.history.firstSinks[t.Topic] == 0 {
			t.mayLack = true
			a.limitSink(t, "it was added after the stage began, so a loss there would not be seen")
		}
	}
	return a.findReaders(ctx)
}

func (a *audit) listSinks() {
	hasHandler := a.rules.Steps.Any(func(e core.Effects) bool { return e.Opaque })
	for _, sink := range a.rules.AllSinks() {
		t := a.topic(sink.Topic)
		if t != nil {
			t.shared = true
		} else {
			t = &sinkTopic{Sink: &Sink{Topic: sink.Topic}, index: len(a.topics), retention: retention{bytes: map[int32]int64{}}}
			a.topics, a.Sinks = append(a.topics, t), append(a.Sinks, t.Sink)
		}
		t.rekeyed, t.respread = t.rekeyed || hasHandler || sink.Key != nil, t.respread || sink.Partitions > 0
		t.inLoop = slices.Contains(a.plan.Reached([]string{sink.Topic}), a.stage)
		a.allowForReplies(t, sink)
		if a.hasOtherWriter(sink.Topic) {
			a.allowForOtherWriters(t)
		}
		if a.cut.agreed.Generation > 0 {
			t.shared, t.open = true, true
			a.limit("the stage was reset, and outputs from before and after that cannot be told apart")
		}
	}
}

func (a *audit) allowForOtherWriters(t *sinkTopic) {
	t.shared, t.open = true, true
	a.limitSink(t, "others write to it too, so a surplus there would not be seen")
}

func (a *audit) hasOtherWriter(topic string) bool {
	return slices.Contains(a.stage.Sources, topic) || a.isWrittenByOthers(topic)
}

func (a *audit) allowForReplies(t *sinkTopic, sink core.Sink) {
	if readsReply(sink.Key) {
		t.open, t.mayLack = true, true
		a.limitSink(t, "its keys come from a call's reply, so it is not audited")
	}
	if readsReply(sink.When) {
		t.mayLack = true
		a.limitSink(t, "a call's reply decides what it takes, so a loss there would not be seen")
	}
	if readsReply(sink.Value) {
		t.keysOnly = true
		a.limitSink(t, "its values come from a call's reply, so only each key's count is audited")
	}
}
