package fetch

import "github.com/eosproc/eosproc/txn/pacing"

// firstNeed is for a Kafka batch of the default limit, and its first piece.
const firstNeed = 2 << 20

// sizer guesses what a cursor's next fetch will take, from what the last ones took.
type sizer struct {
	// limit is the present limit on a fetch's compressed bytes, and read sums up the batches since it was set.
	limit int32
	read  pacing.Fetched
	// need is the memory to wait for.
	need int
}

func newSizer() sizer { return sizer{limit: pacing.FirstFetch, need: firstNeed} }

func (s *sizer) count(read pacing.Fetched) {
	s.read.Batches += read.Batches
	s.read.WireBytes += read.WireBytes
	s.read.MemoryBytes += read.MemoryBytes
}

// learn takes the peak of a response that was read to its end. It waits for half a fetch's worth of batches before it
// changes the limit, so that a trickle does not decide that.
func (s *sizer) learn(peak, memory int) {
	s.need = max(peak, s.need/2)
	if s.read.WireBytes >= int64(s.limit)/2 {
		s.limit, s.read = int32(pacing.FetchLimit(int64(memory), s.read)), pacing.Fetched{}
	}
}
