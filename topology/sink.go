package topology

import (
	"math"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/core"
)

func (s *stageBuilder) stageSink() shape {
	var sink core.Sink
	when := optional("when", s.expression(&sink.When),
		"An expression: the sink takes the record only if it is true. With false, it takes only what handlers emit.")
	return s.sink(&sink, when).then(func(*node) {
		s.rules.Sinks = append(s.rules.Sinks, sink)
		reads := []*expression.Program{sink.Key}
		if sink.Value != nil && !sink.Value.IsValue() {
			reads = append(reads, sink.Value)
		}
		for _, header := range sink.Headers {
			reads = append(reads, header.Value)
		}
		s.noteReads(sink.When, usesValue(reads...))
	})
}

func (s *stageBuilder) sink(sink *core.Sink, more ...field) shape {
	return object(append([]field{
		required("topic", notList(s.topic(&sink.Topic), "give each topic a sink of its own"), "The topic to write to."),
		optional("key", s.expression(&sink.Key), "An expression for the Kafka key. Default: the stage's key."),
		optional("value", s.tree(&sink.Value),
			"An expression, a mapping or list of expressions, or null for a tombstone. Default: the record's value."),
		optional("headers", s.sinkHeaders(sink), "Headers to set, each an expression; null removes one. The others are kept."),
		optional("tombstones", choice(&sink.DropsTombstones, map[string]bool{"pass": false, "drop": true}),
			"drop leaves this sink out when the input is a tombstone. Default: pass."),
		optional("partitions", integer(&sink.Partitions, 1, math.MaxInt32),
			"How many partitions to spread keys over. Default: as many as the topic had when the stage first saw it."),
	}, more...)...).then(func(n *node) { s.checkPartitions(sink, n.get("partitions")) })
}

func (s *stageBuilder) sinkHeaders(sink *core.Sink) shape {
	return mapOf("a mapping from header names to expressions", func() shape {
		return shape{anyValue, func(n *node) {
			sink.Headers = append(sink.Headers, core.SinkHeader{Name: n.name, Value: s.compileTree(n)})
		}}
	})
}

func (s *stageBuilder) checkPartitions(sink *core.Sink, at *node) {
	if at == nil {
		return
	}
	if earlier, ok := s.partitions[sink.Topic]; ok && earlier != sink.Partitions {
		at.problem("another sink of the stage gives this topic a different partition count", "use one count, so that a key stays on one partition")
	}
	s.partitions[sink.Topic] = sink.Partitions
}
