package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/internal/record"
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

// output is a sink's record, reduced to its key and a fingerprint of its key and value.
type output struct {
	topic int
	key   []byte
	print uint64
}

func (t *sinkTopic) outputOf(key, value []byte) output {
	seed := xxh3.HashSeed(key, uint64(t.index))
	if t.keysOnly || value == nil {
		return output{t.index, key, seed}
	}
	return output{t.index, key, xxh3.HashSeed(value, seed)}
}

func (o *output) append(dst []byte) []byte {
	return binary.AppendUvarint(record.AppendBytes(binary.AppendUvarint(dst, uint64(o.topic)), o.key), o.print)
}

func readOutput(r *record.Reader) output { return output{int(r.Uvarint()), r.Bytes(), r.Uvarint()} }

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

// The flags of an expectation.
const (
	required = 1 << iota
	unique   // no other input, seen or not, could have written the same
	expired  // retention may have removed it
	opensKey // it stands for anything under its key
)

// expectation is an output that follows from an input.
type expectation struct {
	output
	flags               int64
	stageKey            []byte
	source              int64 // its index in the stage's
	partition, offset   int64
	number, chain, rank int64

	found *sighting // if it is known which record it is
}

func (a *audit) addExpected(e *expectation) {
	a.expected.add(e.key, func(dst []byte) []byte {
		return appendNumbers(record.AppendBytes(e.append(dst), e.stageKey), e.flags, e.source, e.partition, e.offset, e.number, e.chain, e.rank)
	})
}

func readExpectation(r *record.Reader) expectation {
	return expectation{
		output: readOutput(r), stageKey: r.Bytes(), flags: r.Varint(), source: r.Varint(), partition: r.Varint(), offset: r.Varint(),
		number: r.Varint(), chain: r.Varint(), rank: r.Varint(),
	}
}

func (a *audit) expect(t *turn, out *record.Record) {
	topic, order := a.topic(out.Topic), &a.rules.Order
	e := expectation{
		output: topic.outputOf(out.Key, out.Value), stageKey: t.key, source: int64(slices.Index(a.stage.Sources, t.Topic)),
		partition: int64(t.Partition), offset: t.Offset, number: t.number, chain: t.chain, rank: t.rank,
	}
	switch {
	case t.certainty >= possible || topic.mayLack:
	case t.Timestamp < topic.keptSince:
		e.flags |= expired
	default:
		e.flags |= required
	}
	carriesNumber := t.number != noNumber && a.numberInValue && bytes.Equal(out.Value, t.Value) && !a.history.correctedKey[string(t.key)]
	if carriesNumber && bytes.Equal(out.Key, t.key) && order.ForgetAfter == 0 && !topic.shared && !topic.keysOnly {
		e.flags |= unique
	}
	a.addExpected(&e)
}

func (a *audit) expectStaleCopy(in *input, surely bool) {
	if topic := a.rules.Order.StaleTopic; topic != "" {
		t := turn{input: in, chain: unchained}
		if !surely {
			t.certainty = possible
		}
		a.expect(&t, &record.Record{Topic: topic, Key: in.key, Value: in.Value})
	}
}

// sighting is a committed record of a sink.
type sighting struct {
	output
	partition, offset int64
}

func (a *audit) readOutput(ctx context.Context) error {
	var ranges []kafka.Range
	for _, t := range a.topics {
		ranges = append(ranges, whole(t.Topic, a.cut.after[t.Topic])...)
	}
	return a.read(ctx, "output", ranges, func(r *kgo.Record) error {
		a.addWritten(r)
		return a.written.err
	})
}

func (a *audit) addWritten(r *kgo.Record) {
	topic := a.topic(r.Topic)
	topic.Records++
	out := topic.outputOf(r.Key, r.Value)
	a.written.add(r.Key, func(dst []byte) []byte { return appendNumbers(out.append(dst), int64(r.Partition), r.Offset) })
}

func readSighting(r *record.Reader) sighting { return sighting{readOutput(r), r.Varint(), r.Varint()} }
