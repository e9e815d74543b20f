package fetch

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/txn/pacing"
)

// sizer keeps a fetch within its share of memory, by watching how much the last ones grew when they were decoded.
type sizer struct {
	// These count the batches that the cursors have decoded since the last resize.
	batches, wireBytes, memoryBytes atomic.Int64
	// limit is the present limit on a fetch's compressed bytes.
	limit int32
}

func (s *sizer) count(m kgo.FetchBatchMetrics) {
	const recordBytes = 170 // This is a kgo.Record and the pointer to it.
	s.batches.Add(1)
	s.wireBytes.Add(int64(m.CompressedBytes))
	s.memoryBytes.Add(int64(m.UncompressedBytes + m.NumRecords*recordBytes))
}

// resize waits for half a fetch's worth of batches, so that a trickle does not decide the size.
func (s *sizer) resize(memory int) {
	if s.wireBytes.Load() < int64(s.limit)/2 {
		return
	}
	last := pacing.Fetched{Batches: s.batches.Swap(0), WireBytes: s.wireBytes.Swap(0), MemoryBytes: s.memoryBytes.Swap(0)}
	s.limit = int32(pacing.FetchLimit(int64(memory), last))
}
