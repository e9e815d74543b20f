package verify

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/processor"
)

// sinkTopic is what can be demanded of one output topic.
type sinkTopic struct {
	*Sink
	index int

	rekeyed   bool  // a record's key may not be its input's
	respread  bool  // the topology sets its partition count, and may have changed it
	shared    bool  // more than one sink or generation writes it, so equal records prove nothing
	open      bool  // it may hold records that the audit cannot foresee
	keysOnly  bool  // its values cannot be foreseen
	mayLack   bool  // any record may rightly be missing
	keptSince int64 // and so may one with an earlier timestamp
}

func (a *audit) topic(name string) *sinkTopic {
	for _, t := range a.topics {
		if t.Topic == name {
			return t
		}
	}
	return nil
}

func (a *audit) limitSink(t *sinkTopic, why string) {
	a.limit(fmt.Sprintf("sink %s: %s", t.Topic, why))
}

func (a *audit) describeSinks(ctx context.Context) error {
	a.listSinks()
	for _, t := range a.topics {
		switch bounds, exists := a.cut.after[t.Topic]; {
		case !exists || a.history.firstSinks[t.Topic] == 0:
			t.mayLack = true
			a.limitSink(t, "it was added after the stage began, so a loss there would not be seen")
		default:
			a.allowForRetention(ctx, t, slices.ContainsFunc(bounds, isTrimmed))
		}
	}
	return ctx.Err()
}

func (a *audit) listSinks() {
	hasHandler := slices.ContainsFunc(a.rules.Steps, func(s processor.Step) bool { return s.Kind == "handler" })
	for _, sink := range a.rules.AllSinks() {
		t := a.topic(sink.Topic)
		if t != nil {
			t.shared = true
		} else {
			t = &sinkTopic{Sink: &Sink{Topic: sink.Topic}, index: len(a.topics)}
			a.topics, a.Sinks = append(a.topics, t), append(a.Sinks, t.Sink)
		}
		t.rekeyed, t.respread = t.rekeyed || hasHandler || sink.Key != nil, t.respread || sink.Partitions > 0
		a.allowForReplies(t, sink)
		if a.hasOtherWriter(sink.Topic) {
			t.shared, t.open = true, true
			a.limitSink(t, "others write to it too, so a surplus there would not be seen")
		}
		if a.cut.agreed.Generation > 0 {
			t.shared, t.open = true, true
			a.limit("the stage was reset, and outputs from before and after that cannot be told apart")
		}
	}
}

func (a *audit) hasOtherWriter(topic string) bool {
	return slices.Contains(a.stage.Sources, topic) || topic == a.rules.DeadLetter.Topic ||
		slices.ContainsFunc(a.others, func(s *plan.Stage) bool { return slices.Contains(s.Rules.Written(), topic) })
}

func (a *audit) allowForReplies(t *sinkTopic, sink processor.Sink) {
	if a.readsReply(sink.Key) {
		t.open, t.mayLack = true, true
		a.limitSink(t, "its keys come from a call's reply, so it is not audited")
	}
	if a.readsReply(sink.When) {
		t.mayLack = true
		a.limitSink(t, "a call's reply decides what it takes, so a loss there would not be seen")
	}
	if a.readsReply(sink.Value) {
		t.keysOnly = true
		a.limitSink(t, "its values come from a call's reply, so only each key's count is audited")
	}
}

// allowForRetention excuses what the topic's settings may have deleted, and nothing else.
func (a *audit) allowForRetention(ctx context.Context, t *sinkTopic, trimmed bool) {
	settings := map[string]string{}
	described, _ := kadm.NewClient(a.client).DescribeTopicConfigs(ctx, t.Topic) // without them, any trimming is excused
	for _, resource := range described {
		for _, config := range resource.Configs {
			settings[config.Key] = config.MaybeValue()
		}
	}
	kept, err := strconv.ParseInt(settings["retention.ms"], 10, 64)
	switch {
	case strings.Contains(settings["cleanup.policy"], "compact"):
		t.mayLack = true
		a.limitSink(t, "it is compacted, so a loss there would not be seen")
	case !trimmed:
	case err != nil || settings["retention.bytes"] != "-1":
		t.mayLack = true
		a.limitSink(t, "retention has removed records, so a loss there would not be seen")
	case kept >= 0:
		t.keptSince = time.Now().UnixMilli() - kept
	}
}
