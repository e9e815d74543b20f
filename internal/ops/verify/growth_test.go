package verify

import (
	"testing"

	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/journal"
)

func TestOrderAcrossAGrowthIsDemandedUnlessAnInputWasWaived(t *testing.T) {
	w := newWorld(t, "  source: {topics: [a, b]}\n  sinks: [{topic: out}]\n")
	w.grown = true
	key := []byte("a")
	for partition.Murmur2.Of(key, homes) != 1 {
		key = append(key, 'a')
	}
	w.Add(&record.Record{Topic: "a", Partition: 0, Key: key, Value: []byte("before the growth"), Timestamp: w.now.UnixMilli()})
	w.Add(&record.Record{Topic: "a", Partition: 1, Key: key, Value: []byte("after it"), Timestamp: w.now.UnixMilli() + 1})
	w.take(lane{"a", 1}, 1)
	w.take(lane{"a", 0}, 1)
	w.advance(0)
	if report := w.verify(0); report.Verdict != Failed || report.Discrepancies[0].Kind != Swap {
		w.fail("missed a swap", report)
	}
	w.Add(&record.Record{Topic: w.stage.Rules.Journal(), Key: []byte(journal.WaiverKey)})
	if report := w.verify(0); report.Verdict != Partial {
		w.fail("a false alarm after a waiver", report)
	}
}
