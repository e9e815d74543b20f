package topology

import (
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/route"
)

func (s *stageBuilder) source() setting.Shape {
	partitioners := map[string]partition.Hash{
		string(partition.Murmur2): partition.Murmur2, "java": partition.Murmur2,
		string(partition.CRC32): partition.CRC32, "librdkafka": partition.CRC32,
		string(partition.FNV1a): partition.FNV1a, "sarama": partition.FNV1a,
	}
	tombstones := map[string]route.Tombstones{
		"drop": route.DropTombstones, "pass": route.PassTombstones, "process": route.ProcessTombstones,
	}
	return setting.Object(
		setting.Optional("topic", setting.NotList(s.sourceTopic(), "write topics to read several"), "The topic to read."),
		setting.Optional("topics", setting.NonEmpty(setting.ListOf("a list such as [a, b]", s.sourceTopic)), "Several topics to read."),
		setting.Optional("start", s.start(),
			"Where to begin on the first run: earliest, latest, a time, or {group: NAME}. A stage that calls a service must give it.").
			Default("earliest"),
		setting.Optional("partitioner", setting.Choice(&s.rules.Partitioner, partitioners),
			"The hash that the topic's producers use. A wrong one costs speed, but keeps each key in order.").Default("murmur2"),
		setting.Optional("tombstones", setting.Choice(&s.rules.Tombstones, tombstones),
			"What to do with a null value: drop it, pass it to the sinks, or process it like any record.").
			Otherwise("a tombstone that has no sequence number or position is an unreadable record"),
	).Then(func(n *setting.Node) {
		setting.Exclusive(n, "topic", "topics")
		if !n.Has("topic", "topics") {
			n.KeyProblem("source names no topic", "add topic or topics")
		}
	})
}

func (s *stageBuilder) sourceTopic() setting.Shape {
	var topic string
	return s.topic(&topic).Then(func(n *setting.Node) {
		if slices.Contains(s.stage.Sources, topic) {
			n.Problem("the source lists "+n.Shown()+" twice", "remove one")
		}
		s.stage.Sources = append(s.stage.Sources, topic)
	})
}

func (s *stageBuilder) start() setting.Shape {
	start := &s.stage.Start
	want := "earliest, latest, {group: NAME}, a date, epoch milliseconds, or a time with its zone such as 2026-01-31T08:00:00Z"
	point := setting.Value("text", setting.AnyText, want, func(text string) (ok bool) {
		if start.Latest = strings.EqualFold(text, "latest"); start.Latest || strings.EqualFold(text, "earliest") {
			return true
		}
		start.Time, ok = setting.ParseTime(text)
		return ok
	})
	return setting.Either(point, setting.Mapping, setting.Object(
		setting.Required("group", setting.Text("a consumer group's name", &start.Group), "The consumer group whose offsets to take over."),
	))
}
