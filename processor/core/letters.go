package core

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
)

// letter is an open dead letter. It keeps the record, so that a retry needs no topic, and closing it
// deletes it, so that the record takes effect at most once.
type letter struct {
	serial   int64
	reason   Reason
	problem  string
	attempts int64
	written  int64
	parks    bool
	hadTurn  bool // the order rule admitted it, and would now take it for a repeat
	event    event
}

// LetterID names a dead letter within its stage. It is the eosproc.id header.
type LetterID struct {
	Task   int32
	Serial int64
}

func (id LetterID) String() string { return fmt.Sprintf("%d-%d", id.Task, id.Serial) }

// MarshalText writes the id as in its header.
func (id LetterID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the id as in its header.
func (id *LetterID) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%d-%d", &id.Task, &id.Serial); err != nil || id.String() != string(text) {
		return fmt.Errorf("%q is not a dead letter's id, such as 3-17", text)
	}
	return nil
}

func (p *Processor) letterEntry(key []byte, serial int64) []byte {
	p.entry = appendOrdered(entryOf(p.entry[:0], spaceLetter, key), serial)
	return p.entry
}

const (
	letterParks = 1 << iota
	letterHadTurn
)

func (l *letter) append(dst []byte) []byte {
	dst = append(dst, flagIf(l.parks, letterParks)|flagIf(l.hadTurn, letterHadTurn))
	dst = record.AppendString(record.AppendString(dst, string(l.reason)), l.problem)
	return l.event.append(binary.AppendVarint(binary.AppendVarint(dst, l.attempts), l.written))
}

func (p *Processor) decodeLetter(serial int64, value []byte) *letter {
	r := record.NewReader(bytes.Clone(value))
	flags := r.Uvarint()
	l := &letter{
		serial: serial, parks: flags&letterParks != 0, hadTurn: flags&letterHadTurn != 0,
		reason: Reason(r.Bytes()), problem: string(r.Bytes()), attempts: r.Varint(), written: r.Varint(), event: readEvent(&r),
	}
	p.check("a dead letter", r.Err())
	return l
}

// deadLetter opens a letter for e. k is nil for a record with no key.
//
// A record that is read again and gets no turn is a duplicate, and has no letter: with a second one it
// could be corrected twice.
func (p *Processor) deadLetter(k *keyState, e *event, l letter) *letter {
	if e.reread && !l.hadTurn {
		p.totals.Duplicate++
		return nil
	}
	*p.totals.Letters.of(l.reason)++
	p.totals.OpenLetters++
	l.serial, l.event, l.written, l.problem = p.totals.lastSerial(), *e, p.now, clip(l.problem)
	l.parks = l.parks && !p.rules.DeadLetter.Continue
	var key []byte
	var turnAt int64
	if k != nil {
		key, turnAt = bytes.Clone(k.key()), k.turnAt
		k.letters, k.dirty = k.letters+1, true
		if l.parks {
			k.parking++
		}
	}
	p.value = l.append(p.value[:0])
	p.store.Set(p.letterEntry(key, l.serial), p.value)
	p.budget.taken += len(p.value) + 8*overhead
	p.publish(key, &l, turnAt)
	return &l
}

func (p *Processor) closeLetter(k *keyState, l *letter) {
	var key []byte
	if k != nil {
		key = k.key()
		k.letters, k.since, k.dirty = k.letters-1, p.now, true
		p.resumeTime(k)
		if l.parks {
			k.parking--
		}
		if p.needsNoDeletion(k) {
			k.deletion = nil
		}
	}
	p.store.Delete(p.letterEntry(key, l.serial))
	p.totals.OpenLetters--
}

func (p *Processor) publish(key []byte, l *letter, turnAt int64) {
	topic := p.layout.Topics[p.rules.DeadLetter.Topic]
	ours := p.letterHeaders(key, l)
	if slices.Contains(p.rules.Feeds, p.rules.DeadLetter.Topic) {
		ours = p.withTurn(ours, &l.event, turnAt)
	}
	out := record.Record{
		Topic: p.rules.DeadLetter.Topic, Partition: p.layout.Task % topic.Partitions, Timestamp: p.now,
		Key: l.event.Key, Value: l.event.Value, Headers: slices.Concat(l.event.Headers, ours),
	}
	if key != nil {
		out.Partition = partition.Murmur2.Of(key, topic.Partitions)
	}
	if l.event.kind == oversize || !out.Fits(topic.MaxBytes) {
		out.Key, out.Value, out.Headers = nil, nil, ours
	}
	p.outbox.Add(&out)
}

func (p *Processor) letterHeaders(key []byte, l *letter) []record.Header {
	text := func(name, value string) record.Header { return record.Header{Key: name, Value: []byte(value)} }
	number := func(name string, n int64) record.Header { return text(name, strconv.FormatInt(n, 10)) }
	origin := &l.event.Record
	headers := []record.Header{
		text("eosproc.id", LetterID{p.layout.Task, l.serial}.String()),
		text("eosproc.reason", string(l.reason)),
		text("eosproc.error", l.problem),
		text("eosproc.stage", p.rules.Stage()),
		text("eosproc.key", string(key)),
		text("eosproc.topic", origin.Topic),
		number("eosproc.partition", int64(origin.Partition)),
		number("eosproc.offset", origin.Offset),
		number("eosproc.timestamp", origin.Timestamp),
		number("eosproc.attempts", l.attempts),
	}
	if !p.rules.DeadLetter.SpringHeaders {
		return headers
	}
	return append(headers,
		text("kafka_dlt-original-topic", origin.Topic),
		record.Header{Key: "kafka_dlt-original-partition", Value: binary.BigEndian.AppendUint32(nil, uint32(origin.Partition))},
		record.Header{Key: "kafka_dlt-original-offset", Value: binary.BigEndian.AppendUint64(nil, uint64(origin.Offset))},
		record.Header{Key: "kafka_dlt-original-timestamp", Value: binary.BigEndian.AppendUint64(nil, uint64(origin.Timestamp))},
		text("kafka_dlt-original-timestamp-type", "CreateTime"),
		text("kafka_dlt-original-consumer-group", p.rules.ID),
		text("kafka_dlt-exception-fqcn", "eosproc."+string(l.reason)),
		text("kafka_dlt-exception-message", l.problem),
	)
}

// clip bounds an error's text, which may quote a record, and makes it valid UTF-8.
func clip(problem string) string {
	const limit = 1 << 10
	if len(problem) > limit {
		problem = problem[:limit] + "..."
	}
	return strings.ToValidUTF8(problem, "?")
}
