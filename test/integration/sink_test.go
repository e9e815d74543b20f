//go:build unix

package integration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/topic"
)

func withHeaders(r *kgo.Record, namesAndValues ...string) *kgo.Record {
	for i := 0; i < len(namesAndValues); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: namesAndValues[i], Value: []byte(namesAndValues[i+1])})
	}
	return r
}

func TestSinksChooseAndReshapeRecords(t *testing.T) {
	s := newScene(t, `
  - name: seq
    source: {topic: @in}
    sinks:
      - topic: @rekeyed
        when: value.kind == "paid"
        key: value.merchant
      - topic: @reshaped
        when: value.kind == "paid"
        value: {id: value.id, amount: value.amount, sum: 0.1 + 0.2}
      - topic: @tagged
        when: value.kind == "closed"
        headers: {kind: value.kind, trace: nil}
      - topic: @deleted
        when: value.kind == "closed"
        value: nil
`)
	s.create("in", 1)
	const paid, closed = `{"kind":"paid", "merchant":"m-7","id":9223372036854775807,"amount":100.00}`, `{"kind":"closed"}`
	input := func(key, value string) *kgo.Record {
		return withHeaders(kgo.KeyStringRecord(key, value), "__TypeId__", "Order", "trace", "t-1")
	}
	noMerchant := input("b", `{"kind":"paid","merchant":null,"id":1,"amount":1}`)
	s.send("in", input("a", paid), input("a", `{"kind":"taken by no sink"}`), noMerchant, input("a", closed))
	s.start("a")
	s.awaitNoLag("seq", "in")

	s.expect("rekeyed", input("m-7", paid))
	s.expect("reshaped", withHeaders(kgo.KeyStringRecord("a", `{"id":9223372036854775807,"amount":100.00,"sum":0.3}`), "trace", "t-1"))
	s.expect("tagged", withHeaders(kgo.KeyStringRecord("a", closed), "__TypeId__", "Order", "kind", "closed"))
	s.expect("deleted", withHeaders(&kgo.Record{Key: []byte("a")}, "trace", "t-1"))
	s.expectLetters("seq", map[*kgo.Record]string{noMerchant: "rejected"})
}

func TestGrownSinkKeepsItsKeysPartitions(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 2)
	s.create("out", 2)
	events := inOrder(100)
	s.sendEvents("in", events[:300])
	first := s.start("a")
	s.awaitNoLag("seq", "in")

	s.grow("out", 5)
	s.sendEvents("in", events[300:600])
	s.awaitNoLag("seq", "in")
	first.stop()
	second := s.start("b")
	s.sendEvents("in", events[600:])
	s.awaitNoLag("seq", "in")
	s.checkOn("out", 2, unchanged, events)

	second.stop()
	s.stages += "        partitions: 5\n"
	s.start("b")
	var fresh []load.Record
	for order := range 50 {
		fresh = append(fresh, orderEvent(1000+order, 1))
	}
	s.sendEvents("in", fresh)
	onlyFresh := unchanged
	onlyFresh.Takes = func(e load.Event) bool { return e.KeyID >= 1000 }
	isFresh := load.NewChecker(onlyFresh)
	for _, r := range s.read("out", len(events)+len(fresh)) {
		if want := topic.PartitionOf(r.Key, 5); isFresh.Add(r.Key, r.Value) == nil && r.Partition != want {
			t.Errorf("with `partitions: 5`, %s went to partition %d, want %d", r.Key, r.Partition, want)
		}
	}
	if report := isFresh.Report(load.SentIn(fresh)); report.Lost > 0 {
		t.Errorf("%d of the new keys are not in the sink", report.Lost)
	}
}
