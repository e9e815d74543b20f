//go:build unix

package integration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The rows' Kafka keys are unrelated to their keys, and on other partitions.
func TestDeletesFindTheirRowsAndSurviveAReset(t *testing.T) {
	s := newScene(t, `
  - name: seq
    source: {topic: @in, tombstones: pass}
    key: value.orderNo
    order: {latest: value.sequenceNo}
    sinks: [{topic: @out}]
`)
	s.create("in", 2)
	under := func(kafkaKey string, r *kgo.Record) *kgo.Record { return kgo.KeySliceRecord([]byte(kafkaKey), r.Value) }
	deleted := func(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }
	s.send("in", under(onOne, event(onZero, 1)))
	s.runToTheEnd()
	s.wipe("a")
	s.send("in", deleted(onOne), under(onOne, event(onZero, 2)))
	in := s.start("a")
	want := []*kgo.Record{event(onZero, 1), deleted(onZero), event(onZero, 2)}
	s.expect("out", want...)
	in.stop()
	s.operate(0, "verify").says("every record is accounted for")

	s.operate(0, "reset", "--keep-state", "--to", s.full("in")+"/1=1")
	s.send("in", under(onOne, event(onZero, 3)))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expect("out", append(want, event(onZero, 3))...)
}
