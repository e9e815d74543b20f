package verify

import (
	"testing"

	"github.com/eosproc/eosproc/internal/record"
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
