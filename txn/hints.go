package txn

import (
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

// gathers reports that fetched records should wait for more, so that the store reads for a whole large
// batch at once. The batch's seal ends the wait, if nothing else does.
func (s *session) gathers() bool {
	if !s.hasTurn || s.gate.paused || s.inputs.unfetched() == 0 || !s.store.Outgrown() {
		return false
	}
	records, bytes := 0, 0
	for r := range s.inputs.eachPending {
		View(&s.record, r)
		records, bytes = records+1, bytes+s.record.Size()
	}
	return s.processor.HasRoom(records, bytes)
}

// prefetch lets the store read what the pending records will need in sorted order. The Kafka key is only
// a guess at the stage's key, but it is nearly always right and needs no parsing.
func (s *session) prefetch() {
	s.store.Prefetch(func(yield func([]byte) bool) {
		var entry []byte
		for r := range s.inputs.eachPending {
			if r.Key == nil || len(r.Key) > core.MaxKeyBytes || r.Attrs.IsControl() {
				continue
			}
			if entry = core.KeyEntry(entry[:0], r.Key); !yield(entry) {
				return
			}
		}
	})
}

// lookahead is scratch for lookAhead.
type lookahead struct {
	keys, entries [core.Lookahead][]byte
}

// lookAhead brings the next few records and their keys' state into the CPU's cache together, on the same
// guess as prefetch.
func (s *session) lookAhead(records []*kgo.Record) {
	var sum byte
	keys := s.ahead.keys[:0]
	for _, r := range records {
		sum += record.Warm(r.Value)
		if r.Key != nil && len(r.Key) <= core.MaxKeyBytes {
			keys = append(keys, r.Key)
		}
	}
	runtime.KeepAlive(sum)
	keys = s.processor.Expect(keys)
	for i, key := range keys {
		s.ahead.entries[i] = core.KeyEntry(s.ahead.entries[i][:0], key)
	}
	s.store.Warm(s.ahead.entries[:len(keys)])
	clear(s.ahead.keys[:]) // they would keep a fetch alive
}
