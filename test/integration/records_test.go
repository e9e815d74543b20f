//go:build unix

package integration

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/topic"
)

// event is a small record for the sequencer stage.
func event(key string, number int) *kgo.Record {
	return kgo.KeyStringRecord(key, fmt.Sprintf(`{"orderNo":%q,"sequenceNo":%d}`, key, number))
}

func recordsOf(events []load.Record) []*kgo.Record {
	records := make([]*kgo.Record, len(events))
	for i, e := range events {
		records[i] = kgo.KeySliceRecord(e.Key, e.Value)
	}
	return records
}

// send writes records to their keys' partitions.
func (s *scene) send(name string, records ...*kgo.Record) {
	s.Helper()
	for _, r := range records {
		r.Partition = topic.PartitionOf(r.Key, s.partitions[name])
	}
	s.sendAsIs(name, records...)
}

// sendAstray writes records to partitions that are not their keys'.
func (s *scene) sendAstray(name string, records ...*kgo.Record) {
	s.Helper()
	s.sendAsIs(name, s.astray(name, records...)...)
}

func (s *scene) astray(name string, records ...*kgo.Record) []*kgo.Record {
	for _, r := range records {
		r.Partition = (topic.PartitionOf(r.Key, s.partitions[name]) + 1) % int32(s.partitions[name])
	}
	return records
}

// sendAsIs writes records to the partitions that they name, and fills in their offsets.
func (s *scene) sendAsIs(topic string, records ...*kgo.Record) {
	s.Helper()
	s.must(s.sendWith(s.client, topic, records...))
}

func (s *scene) sendWith(client *kgo.Client, topic string, records ...*kgo.Record) error {
	for _, r := range records {
		r.Topic = s.full(topic)
	}
	return client.ProduceSync(s.ctx, records...).FirstErr()
}

func (s *scene) sendEvents(topic string, events []load.Record) {
	s.Helper()
	s.send(topic, recordsOf(events)...)
}

// scan shows a read_committed reader's records to see. It waits for at least so many, and then goes on
// to the topic's end, so that one too many is seen as well. It gives up when nothing more comes.
func (s *scene) scan(name string, atLeast int, see func(*kgo.Record)) error {
	s.Helper()
	s.ends(name)
	reader := topic.Reader{Topic: s.full(name), Client: s.clientOptions(kgo.FetchMaxWait(pause)), Patience: patience, OnRecord: see}
	defer reader.Close()
	err := reader.ReadCount(s.ctx, int64(atLeast))
	if err == nil {
		err = reader.ReadTo(s.ctx, s.ends(name))
	}
	s.failIfAborted()
	return err
}

// read returns a topic's committed records, once there are at least so many.
func (s *scene) read(topic string, atLeast int) (records []*kgo.Record) {
	s.Helper()
	s.must(s.scan(topic, atLeast, func(r *kgo.Record) { records = append(records, r) }))
	return records
}

// check waits until a topic holds what a sink makes of these events, each key on its murmur2 partition.
func (s *scene) check(name string, sink load.Sink, events []load.Record) {
	s.Helper()
	s.checkOn(name, len(s.ends(name)), sink, events)
}

// checkOn is check for a sink that uses only its first partitions.
func (s *scene) checkOn(name string, partitions int, sink load.Sink, events []load.Record) {
	s.Helper()
	checker, sent := load.NewChecker(sink), load.SentIn(events)
	err := s.scan(name, int(checker.Report(sent).Expected), func(r *kgo.Record) {
		err := checker.Add(r.Key, r.Value)
		if want := topic.PartitionOf(r.Key, partitions); err == nil && r.Partition != want {
			err = fmt.Errorf("key %s belongs on partition %d", r.Key, want)
		}
		if err != nil {
			s.Fatalf("%s, partition %d, offset %d: %v", name, r.Partition, r.Offset, err)
		}
	})
	if report := checker.Report(sent); err != nil || !report.OK() {
		s.Fatalf("%s has %v\nfirst fault: %s\nread error: %v", name, report, report.Example, err)
	}
}

// content is what must survive of a record. Null and empty differ in it.
type content struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

func contentOf(r *kgo.Record) content {
	return content{r.Key, r.Value, append([]kgo.RecordHeader{}, r.Headers...)}
}

func (c content) String() string {
	show := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%.120q (%d bytes)", b, len(b))
	}
	text := fmt.Sprintf("\n\tkey %s, value %s", show(c.Key), show(c.Value))
	for _, h := range c.Headers {
		text += fmt.Sprintf(", %s=%s", h.Key, show(h.Value))
	}
	return text
}

// expect waits until a topic holds exactly these keys, values and headers, each key's in this order.
func (s *scene) expect(topic string, want ...*kgo.Record) (got []*kgo.Record) {
	s.Helper()
	byKey := func(records []*kgo.Record) (contents []content) {
		for _, r := range records {
			contents = append(contents, contentOf(r))
		}
		slices.SortStableFunc(contents, func(a, b content) int { return slices.Compare(a.Key, b.Key) })
		return contents
	}
	err := s.scan(topic, len(want), func(r *kgo.Record) { got = append(got, r) })
	if err != nil || !reflect.DeepEqual(byKey(got), byKey(want)) {
		s.Fatalf("%s holds %v\nwant %v\nread error: %v", topic, byKey(got), byKey(want), err)
	}
	return got
}

// A letter is a dead letter: the original record, and the eosproc.* headers without their prefix.
type letter struct {
	original content
	about    map[string]string
}

func letterOf(r *kgo.Record) letter {
	l := letter{content{r.Key, r.Value, []kgo.RecordHeader{}}, map[string]string{}}
	for _, h := range r.Headers {
		if name, ours := strings.CutPrefix(h.Key, "eosproc."); ours {
			l.about[name] = string(h.Value)
		} else {
			l.original.Headers = append(l.original.Headers, h)
		}
	}
	return l
}

// expectLetters waits until the stage has dead-lettered exactly these sent records, for these reasons,
// byte for byte and with their origins.
func (s *scene) expectLetters(stage string, reasons map[*kgo.Record]string) map[*kgo.Record]letter {
	s.Helper()
	sent, letters := slices.Collect(maps.Keys(reasons)), map[*kgo.Record]letter{}
	for _, r := range s.read(stage+".dead-letters", len(reasons)) {
		l := letterOf(r)
		i := slices.IndexFunc(sent, l.isAbout)
		if i < 0 {
			s.Fatalf("unexpected dead letter %v%v", l.about, l.original)
		}
		input := sent[i]
		sent, letters[input] = slices.Delete(sent, i, i+1), l
		if !reflect.DeepEqual(l.original, contentOf(input)) {
			s.Errorf("a dead letter holds%v\nwant%v", l.original, contentOf(input))
		}
		if l.about["reason"] != reasons[input] {
			s.Errorf("dead letter %v, want reason %s, for%v", l.about, reasons[input], l.original)
		}
		for _, name := range []string{"id", "error", "stage", "timestamp", "attempts"} {
			if l.about[name] == "" {
				s.Errorf("dead letter %v has no eosproc.%s", l.about, name)
			}
		}
	}
	return letters
}

func (l letter) isAbout(r *kgo.Record) bool {
	return l.about["topic"] == r.Topic && l.about["partition"] == fmt.Sprint(r.Partition) && l.about["offset"] == fmt.Sprint(r.Offset)
}
