package doctor

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/txn"
)

// sampleSize is the number of a source's newest offsets that are read, shared among its partitions.
const sampleSize = 2000

var hashes = []partition.Hash{partition.Murmur2, partition.CRC32, partition.FNV1a}

// sample counts what is wrong with a source's newest records.
type sample struct {
	rules             *processor.Rules
	homes, partitions int32
	scope             expression.Scope

	records                                  int
	keyless, unnumbered, strays, unprotected symptom
	unkeyedStrays                            int
	misplacedBy                              map[partition.Hash]int
}

// symptom counts records, and remembers the first.
type symptom struct {
	count int
	first string
}

func (s *symptom) note(r *kgo.Record) {
	if s.count++; s.count == 1 {
		s.first = fmt.Sprintf("partition %d, offset %d", r.Partition, r.Offset)
	}
}

func (s *sample) share(of symptom) string {
	return fmt.Sprintf("%d of the newest %d records (such as %s)", of.count, s.records, of.first)
}

func (s *sample) see(r *kgo.Record) error {
	if s.records++; r.ProducerID < 0 {
		s.unprotected.note(r)
	}
	if r.Value == nil && s.rules.Tombstones == processor.DropTombstones {
		return nil
	}
	var viewed record.Record
	txn.View(&viewed, r)
	s.scope.Reset(&viewed)
	key, err := s.rules.KeyOf(&s.scope)
	if err != nil {
		s.keyless.note(r)
		return nil
	}
	if s.scope.Key = key; r.Value != nil && !s.hasTurn() {
		s.unnumbered.note(r)
	}
	for _, hash := range hashes {
		// After the topic has grown, a key is in the right place by either count.
		if hash.Of(key, s.partitions) == r.Partition || hash.Of(key, s.homes) == r.Partition {
			continue
		}
		if s.misplacedBy[hash]++; hash == s.rules.Partitioner {
			if s.strays.note(r); string(r.Key) != string(key) {
				s.unkeyedStrays++
			}
		}
	}
	return nil
}

func (s *sample) hasTurn() bool {
	var err error
	switch order := s.rules.Order; {
	case order.Sequence != nil:
		_, err = order.Sequence.Sequence(&s.scope)
	case order.Latest != nil:
		_, err = order.Latest.Position(&s.scope)
	}
	return err == nil
}

func (s *sample) strayFix() string {
	for _, hash := range hashes {
		if s.misplacedBy[hash] == 0 && s.unkeyedStrays == 0 {
			return fmt.Sprintf("set `source.partitioner: %s` before the stage first runs, or have the producers partition by %s", hash, s.rules.Partitioner)
		}
	}
	if s.unkeyedStrays > 0 {
		return "have the producers set the stage's key as the Kafka key"
	}
	return fmt.Sprintf("have every producer partition by the %s hash of the key", s.rules.Partitioner)
}

func (e *exam) checkSample(ctx context.Context, stage *plan.Stage, source string, bounds []kafka.Bounds, homes int32) {
	s := &sample{rules: stage.Rules, homes: homes, partitions: int32(len(bounds)), misplacedBy: map[partition.Hash]int{}}
	var newest []kafka.Range
	for p, b := range bounds {
		from := max(b.Start, b.Stable-int64(max(sampleSize/len(bounds), 20)))
		newest = append(newest, kafka.Range{Topic: source, Partition: int32(p), From: from, To: b.Stable})
	}
	if err := kafka.ReadRanges(ctx, e.plan.Cluster, newest, s.see); err != nil {
		e.omit(source, because(err), sampleChecks...)
	} else if s.records == 0 {
		e.omit(source, "it has no records to sample", sampleChecks...)
	}
	e.reportSample(source, s)
}

func (e *exam) reportSample(source string, s *sample) {
	unreadable := Warning // a few bad records are what dead letters are for
	if 2*(s.keyless.count+s.unnumbered.count) > s.records {
		unreadable = Fault
	}
	if s.keyless.count > 0 {
		e.add(SourceKeys, unreadable, source, s.share(s.keyless)+" have no key for the stage, so they become dead letters",
			"have the producers set a key, or correct the stage's `key`")
	}
	if s.unnumbered.count > 0 {
		e.add(SourceKeys, unreadable, source, s.share(s.unnumbered)+" have no usable number or position, so they become dead letters",
			"have the producers set one, or correct the stage's `order`")
	}
	strays, unprotected := "which costs an extra hop", "so their retries add repeats and disorder, which the stage has to undo"
	severity := Warning
	if order := s.rules.Order; order.Sequence == nil && order.Latest == nil {
		severity, strays = Fault, "and with no order rule nothing can order a key that is scattered"
		unprotected = "and with no order rule the repeats from their retries take effect twice"
	}
	if s.strays.count > 0 {
		e.add(Strays, severity, source, s.share(s.strays)+" are not on their key's partition, "+strays, s.strayFix())
	}
	if s.unprotected.count > 0 {
		e.add(Idempotence, severity, source, s.share(s.unprotected)+" came from producers without idempotence, "+unprotected,
			"set enable.idempotence=true and acks=all in the producers")
	}
}
