package topology

import (
	"strings"

	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/processor/core"
)

func (s *stageBuilder) source() shape {
	seen := map[string]bool{}
	topic := func() shape { return s.sourceTopic(seen) }
	partitioners := map[string]partition.Hash{
		string(partition.Murmur2): partition.Murmur2, "java": partition.Murmur2,
		string(partition.CRC32): partition.CRC32, "librdkafka": partition.CRC32,
		string(partition.FNV1a): partition.FNV1a, "sarama": partition.FNV1a,
	}
	tombstones := map[string]core.Tombstones{
		"drop": core.DropTombstones, "pass": core.PassTombstones, "process": core.ProcessTombstones,
	}
	return object(
		optional("topic", notList(topic(), "write topics for several"), "The topic to read."),
		optional("topics", nonEmpty(listOf("a list such as [a, b]", topic)), "Several topics to read."),
		optional("start", s.start(),
			"Where to begin on the first run: earliest (the default), latest, a time, or {group: NAME}. Required with a call step."),
		optional("partitioner", choice(&s.rules.Partitioner, partitioners),
			"The producers' hash. A wrong one costs speed, never order. Default: murmur2."),
		optional("tombstones", choice(&s.rules.Tombstones, tombstones),
			"What to do with a null value: drop it, pass it to the sinks, or process it like any record. Default: with no number or position, it is unreadable."),
	).then(func(n *node) {
		exclusive(n, "topic", "topics")
		if n.get("topic") == nil && n.get("topics") == nil {
			n.keyProblem("source names no topic", "add topic or topics")
		}
	})
}

func (s *stageBuilder) sourceTopic(seen map[string]bool) shape {
	var topic string
	name := s.topic(&topic)
	return shape{name.schema, func(n *node) {
		if name.read(n); topic != "" && seen[topic] {
			n.problem("the source lists "+n.shown()+" twice", "remove one")
		}
		seen[topic] = true
		s.stage.Sources = append(s.stage.Sources, topic)
	}}
}

func (s *stageBuilder) start() shape {
	start := &s.stage.Start
	want := "earliest, latest, {group: NAME}, a date, epoch milliseconds, or a time with its zone such as 2026-01-31T08:00:00Z"
	point := scalar(anyText, want, func(text string) (ok bool) {
		if start.Latest = strings.EqualFold(text, "latest"); start.Latest || strings.EqualFold(text, "earliest") {
			return true
		}
		start.Time, ok = ParseTime(text)
		return ok
	})
	return either(point, mappingNode, object(
		required("group", nonBlank("a consumer group's name", &start.Group), "The consumer group whose offsets to take over."),
	))
}
