package core_test

import (
	"testing"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/sinks"
)

// The copy that the stage had not read is stamped earlier, and is read first.
func TestAnUnreadCopyDoesNotOvertakeTheOneThatAResetReplays(t *testing.T) {
	const resetAt = 1000
	b := newBare(t, "order: {sequence: value.n}", core.Layout{
		Withheld: sinks.Withheld{Topics: []string{"out"}, Done: offsets.NewSet(offsets.Range{Topic: "in", Partition: 1, To: 1})}, WithheldAt: resetAt,
	})
	receive := func(partition int32, offset, at int64, n int) {
		b.ReceiveAt(decode.Plain(&record.Record{Topic: "in", Partition: partition, Offset: offset, Key: []byte("k"), Value: []byte(numbered(n)[0])}), clock.At(at))
	}
	receive(0, 0, 10, 1)
	receive(0, 1, 11, 2)
	receive(1, 0, 20, 1)
	b.Flush()
	if got := b.Totals(); got.Released != 1 || got.Held != 2 {
		t.Errorf("during the replay %d records were released and %d held, want 1 and 2", got.Released, got.Held)
	}
	b.SetClock(resetAt + 1)
	b.Tick()
	if got := b.Totals(); got.Released != 2 || got.Duplicate != 1 {
		t.Errorf("after the replay %d records were released and %d dropped, want 2 and 1", got.Released, got.Duplicate)
	}
}
