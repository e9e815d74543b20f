package verify

import (
	"testing"

	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/stored"
)

func TestARowThatAResentTombstoneLeftDeletedFails(t *testing.T) {
	w := newWorld(t, "  source: {topics: [a, b], tombstones: pass}\n  order: {latest: value.n}\n  sinks: [{topic: out}]\n")
	for _, value := range [][]byte{[]byte(`{"n":1}`), nil, []byte(`{"n":3}`), nil, []byte(`{"n":3}`)} {
		w.Add(&record.Record{Topic: "a", Key: []byte("a"), Value: value, Timestamp: w.now.UnixMilli()})
		w.take(lane{"a", 0}, 1)
	}
	if report := w.verify(0); report.Verdict != Passed {
		w.fail("a false alarm", report)
	}
	out := lane{"out", 0}
	w.logs[out] = w.logs[out][:4]
	if report := w.verify(0); report.Verdict != Failed {
		w.fail("missed a row that ends deleted", report)
	}
}

func TestARetriedTombstoneAmongStaleRecordsRaisesNoAlarm(t *testing.T) {
	w := newWorld(t, "  source: {topics: [a, b], tombstones: pass}\n  order: {latest: value.n, stale_topic: stale}\n  sinks: [{topic: out}]\n")
	key := []byte("a")
	at := lane{"a", partition.Murmur2.Of(key, homes)}
	for _, value := range [][]byte{[]byte(`{"n":5}`), []byte(`{"n":3}`), nil, []byte(`{"n":4}`)} {
		w.Add(&record.Record{Topic: at.topic, Partition: at.partition, Key: key, Value: value})
		w.take(at, 1)
	}
	w.operate(key, stored.Retry, nil)
	w.advance(0)
	if out := w.logs[lane{"out", 0}]; len(out) != 2 || out[1].Value != nil {
		t.Fatalf("the retried tombstone did not delete the key:\n%s", w)
	}
	if report := w.verify(0); report.Verdict == Failed {
		w.fail("a false alarm", report)
	}
}
