package core_test

import (
	"strconv"
	"testing"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/order"
)

// The source went from 1 partition to 2 long ago. It now has 3, which the task has yet to hear.
func TestAKeyThatReturnsToItsFirstPartitionWaitsForItsOlderRecords(t *testing.T) {
	const settles = 1000
	b := newBare(t, "state: {next: 1}, steps: [{require: value.n == state.next}, {set: {next: state.next + 1}}]",
		core.Layout{Growths: []order.Growth{{Topic: "in", From: 1, To: 2}}, Settles: settles})
	var key []byte
	for i := 0; key == nil || b.rules.Partitioner.Of(key, 2) != 1 || b.rules.Partitioner.Of(key, 3) != 0; i++ {
		key = strconv.AppendInt(nil, int64(i), 10)
	}
	b.SetClock(settles)
	for partition, n := range []int{2, 1} {
		at := int64(settles + n)
		b.ReceiveAt(decode.Plain(&record.Record{Topic: "in", Partition: int32(partition), Timestamp: at, Key: key, Value: []byte(numbered(n)[0])}), clock.At(at))
	}
	b.Flush()
	b.SetClock(2 * settles)
	if b.Tick(); b.Totals().Released != 2 {
		t.Errorf("%d records passed in their order, want 2", b.Totals().Released)
	}
}
