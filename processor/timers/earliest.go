package timers

import (
	"cmp"
	"slices"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/stored"
)

// mostTimes bounds the number of different times that an earliestTimes keeps.
const mostTimes = 1024

// earliestTimes knows the earliest time in one index. It counts the entries at each of the earliest times, and
// reads the index again only when all of those have gone.
//
// Asking the index for its first entry each time would be simpler. But that passes over every entry that has been
// deleted, and makes the store keep all new ones sorted.
type earliestTimes struct {
	// counts is sorted by time.
	counts []timeCount
	// horizon is the time from which entries are not counted.
	horizon int64
}

type timeCount struct{ at, entries int64 }

// add counts entries that were added to the index, or with a negative number, deleted from it.
func (e *earliestTimes) add(at, entries int64) {
	if at >= e.horizon {
		return
	}
	i, found := slices.BinarySearchFunc(e.counts, at, func(c timeCount, at int64) int { return cmp.Compare(c.at, at) })
	if !found {
		e.counts = slices.Insert(e.counts, i, timeCount{at: at})
	}
	if e.counts[i].entries += entries; e.counts[i].entries == 0 {
		e.counts = slices.Delete(e.counts, i, i+1)
	} else if len(e.counts) > mostTimes {
		e.horizon, e.counts = e.counts[mostTimes].at, e.counts[:mostTimes]
	}
}

// first returns the earliest time in the index, or clock.Never.
func (e *earliestTimes) first(b *batch.Batch, index byte) int64 {
	if len(e.counts) == 0 && e.horizon != clock.Never {
		e.refill(b, index)
	}
	if len(e.counts) == 0 {
		return clock.Never
	}
	return e.counts[0].at
}

func (e *earliestTimes) refill(b *batch.Batch, index byte) {
	from := []byte{index}
	if e.horizon > 0 {
		from = stored.AppendSlot(from, e.horizon)
	}
	e.horizon = clock.Never
	b.Scan(from, stored.SpaceEnd(index), func(entry, _ []byte) bool {
		at, _ := stored.SplitIndexEntry(entry)
		e.add(at, 1)
		return at < e.horizon
	})
}
