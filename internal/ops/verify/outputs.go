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
	required    = 1 << iota
	unique      // no other input, seen or not, could have written the same
	removable   // retention or compaction may have removed it
	compactable // only a later record under its key can have
	supersedes  // it stands for a record under its key from after the cut
	assumed     // see turn.assumes
	opensKey    // it stands for anything under its key
	explains    // it is no output, but may explain one too many under its key
	moved       // its key moved when the source grew
)

// expectation is an output that follows from an input.
type expectation struct {
	output
	flags               int64
	stageKey            []byte
	source              int64 // its index in the stage's
	partition, offset   int64
	number, chain, rank int64
	note                int64 // the index in audit.notes of why it may be missing, or else of what that would mean

	found             *sighting // if it is known which record it is
	excused           bool      // it is missing, and may be so
	hasEquals, absent bool      // other outputs equal it; the sink has none of them
}

func (a *audit) addExpected(e *expectation) {
	a.expected.add(e.key, func(dst []byte) []byte {
		return appendNumbers(record.AppendBytes(e.append(dst), e.stageKey), e.flags, e.source, e.partition, e.offset, e.number, e.chain, e.rank, e.note)
	})
}

func readExpectation(r *record.Reader) expectation {
	return expectation{
		output: readOutput(r), stageKey: r.Bytes(), flags: r.Varint(), source: r.Varint(), partition: r.Varint(), offset: r.Varint(),
		number: r.Varint(), chain: r.Varint(), rank: r.Varint(), note: r.Varint(),
	}
}

func (a *audit) expectationOf(t *turn, out output, flags int64, note string) *expectation {
	index := slices.Index(a.notes, note)
	if index < 0 {
		index, a.notes = len(a.notes), append(a.notes, note)
	}
	return &expectation{
		output: out, flags: flags, stageKey: t.key, source: int64(slices.Index(a.stage.Sources, t.Topic)),
		partition: int64(t.Partition), offset: t.Offset, number: t.number, chain: t.chain, rank: t.rank, note: int64(index),
	}
}

func (a *audit) expect(t *turn, out *record.Record) {
	topic := a.topic(out.Topic)
	flags, note := oneIf(t.joined)*moved, t.cause
	switch whyGone := a.whyGone(topic, out.Key, t.input); {
	case t.assumes != "":
		flags, note = flags|assumed, t.assumes
	case t.certainty >= possible || topic.mayLack:
	case a.withheld(topic, t.input):
		flags, note = flags|assumed, topic.about("its output is missing, and a reset kept it from being written again")
	case whyGone != "":
		flags, note = flags|removable, whyGone
	case topic.retention.compacted && out.Value == nil: // compaction deletes a tombstone in the end
		flags, note = flags|removable, topic.about(whyCompacted)
	case topic.retention.compacted:
		flags, note = flags|removable|compactable, topic.about(whyCompacted)
	case t.Timestamp < topic.retention.keptSince && slices.ContainsFunc(topic.retention.bounds, isTrimmed):
		flags, note = flags|required, causeOldTimestamp
	default:
		flags |= required
	}
	carriesNumber := t.number != noNumber && a.numberInValue && bytes.Equal(out.Value, t.Value) && !a.history.correctedKey[string(t.key)]
	mayBeRevived := a.unseen != "" && a.takesTombstones() // by a tombstone and a repeat that are gone
	if carriesNumber && !mayBeRevived && bytes.Equal(out.Key, t.key) && a.rules.Order.ForgetAfter == 0 && !topic.shared && !topic.keysOnly {
		flags |= unique
	}
	a.addExpected(a.expectationOf(t, topic.outputOf(out.Key, out.Value), flags, note))
}

// expectNothing notes how a record could have led to more outputs than are expected of it: by a fault with
// a known cause, or rightly, if an assumption is wrong.
func (a *audit) expectNothing(t *turn) {
	flags, note := int64(explains), t.cause
	if t.assumes != "" {
		flags, note = explains|assumed, t.assumes
		a.assumed.Records, a.assumed.Reason = a.assumed.Records+1, t.assumes
	}
	if note == "" {
		return
	}
	for _, topic := range a.topics {
		for _, key := range a.possibleKeys(t.input) {
			e := a.expectationOf(t, topic.outputOf(key, t.Value), flags, note)
			if a.addExpected(e); topic.rekeyed && t.assumes != "" && topic.assumes == nil {
				e.stageKey, topic.assumes = bytes.Clone(e.stageKey), e
			}
		}
	}
}

func (a *audit) expectStaleCopy(in *input, surely bool) {
	if topic := a.rules.Order.StaleTopic; topic != "" {
		t := turn{input: in, chain: unchained, assumes: a.key.dropsAssume}
		if !surely {
			t.certainty = possible
		}
		a.expect(&t, &record.Record{Topic: topic, Key: a.writtenKey(in), Value: in.Value})
	}
}

// sighting is a committed record of a sink.
type sighting struct {
	output
	partition, offset int64
	ours              bool // a task of the stage is known to have written it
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
	if topic.inLoop && !topic.open && !r.Attrs.IsTransactional() { // a loop's input has to enter somewhere
		a.allowForOtherWriters(topic)
	}
	topic.retention.bytes[r.Partition] += int64(sizeOf(r))
	out := topic.outputOf(r.Key, r.Value)
	a.written.add(r.Key, func(dst []byte) []byte {
		return appendNumbers(out.append(dst), int64(r.Partition), r.Offset, oneIf(a.producers[r.ProducerID]))
	})
}

func sizeOf(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

func readSighting(r *record.Reader) sighting {
	return sighting{readOutput(r), r.Varint(), r.Varint(), r.Varint() == 1}
}
