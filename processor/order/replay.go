package order

import (
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/stored"
)

// Replay keeps the records that a reset has the stage read again ahead of those that it had not read.
//
// The first kind write nothing to later stages, and the second do. If a new copy of an event overtook the old one
// from another partition, the event would reach those stages twice. So a new record waits in Lines until the stage's
// clock has passed the reset. To remember each event that was written would need no wait, but would keep the very
// state that the reset is to clear. The zero Replay holds nothing back.
type Replay struct {
	// Done holds the records that had their turns before the reset.
	Done offsets.Set
	// ResetAt is in epoch milliseconds.
	ResetAt int64
}

func (r *Replay) isNew(e *stored.Event) bool {
	return r.ResetAt != 0 && r.Done.EndsBy(e.Topic, e.Partition, e.Offset)
}

func (r *Replay) holdsBack(e *stored.Event, clock int64) bool {
	return clock <= r.ResetAt && r.isNew(e)
}
