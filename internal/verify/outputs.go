package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
)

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
