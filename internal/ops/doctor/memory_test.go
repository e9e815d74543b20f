package doctor

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/topology"
)

func TestMemoryMustHoldEveryStage(t *testing.T) {
	const (
		copying = "{name: a, source: {topic: in}, sinks: [{topic: mid}]}"
		chained = "{name: b, source: {topic: mid}, sinks: [{topic: out}]}, " + copying
		mapping = "{name: a, source: {topic: in}, sinks: [{topic: x, value: value.x}, {topic: y, value: value.y}]}"
		calling = "{name: a, source: {topic: in, start: latest}, steps: [{call: {url: 'http://localhost'}}], sinks: [{topic: out}]}"
	)
	for name, c := range map[string]struct {
		stages               string
		partitions, maxBytes int
		status, word         string
	}{
		"many partitions":             {copying, 400, 1 << 20, "ok", ""},
		"as many again in a new sink": {chained, 400, 1 << 20, "fault", "the stages have (800)"},
		"large records":               {copying, 1, 50 << 20, "ok", ""},
		"large records, made anew":    {mapping, 1, 50 << 20, "fault", "2 sinks with a `value`"},
		"a few tasks that call":       {calling, 12, 1 << 20, "ok", ""},
		"more calls than fit":         {calling, 100, 1 << 20, "warning", "lower `concurrency`"},
	} {
		p, err := topology.Parse("topology.yaml", fmt.Appendf(nil, "{name: shop, memory: 256MiB, kafka: {brokers: localhost}, stages: [%s]}", c.stages), topology.Options{})
		if err != nil {
			t.Fatal(err)
		}
		source := &topic{name: "in", partitions: make([]kmsg.MetadataResponseTopicPartition, c.partitions), settings: kafka.Settings{maxBytes: fmt.Sprint(c.maxBytes)}}
		e := &exam{cluster: cluster{plan: p, names: []string{"in"}, topics: map[string]*topic{"in": source}}}
		memoryCheck{e}.run(t.Context())
		e.expect(t, name, Memory, c.status, c.word)
	}
}
