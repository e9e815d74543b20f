package core

import (
	"cmp"
	"slices"
	"time"
)

// mostWaitStarts bounds the different times that a waitStarts keeps.
const mostWaitStarts = 1024

// waitStarts counts the keys in one index of waits by the time when they began to wait, for the earliest
// times only. Asking the index for its first key would pass over every wait that has ended, and make the
// store keep all new ones in order.
type waitStarts struct {
	counts  []waitStart // earliest first
	horizon int64       // the keys from this time on are not counted
}

type waitStart struct{ since, keys int64 }

func newWaitStarts(waiting WaitCounts) (all [Clock + 1]waitStarts) {
	for wait := Gap; wait <= Clock; wait++ {
		if waiting.Of(wait) == 0 {
			all[wait].horizon = never
		}
	}
	return all
}

func (w *waitStarts) add(since, keys int64) {
	if since >= w.horizon {
		return
	}
	at, found := slices.BinarySearchFunc(w.counts, since, func(s waitStart, since int64) int { return cmp.Compare(s.since, since) })
	if !found {
		w.counts = slices.Insert(w.counts, at, waitStart{since: since})
	}
	if w.counts[at].keys += keys; w.counts[at].keys == 0 {
		w.counts = slices.Delete(w.counts, at, at+1)
	} else if len(w.counts) > mostWaitStarts {
		w.horizon, w.counts = w.counts[mostWaitStarts].since, w.counts[:mostWaitStarts]
	}
}

// countWait follows a key into an index of waits, or with -1 out of it.
func (p *Processor) countWait(x indexed, keys int64) {
	if x.wait != NotWaiting {
		*p.totals.Waiting.counter(x.wait) += keys
		p.starts[x.wait].add(x.since, keys)
	}
	if x.owedFrom != 0 {
		p.owed.add(x.owedFrom, keys)
	}
}

// firstStart returns the earliest time in an index of waits, or never.
func (p *Processor) firstStart(wait Wait) int64 { return p.earliestIn(&p.starts[wait], wait.space()) }

func (p *Processor) earliestIn(w *waitStarts, space byte) int64 {
	if len(w.counts) == 0 && w.horizon != never {
		from := []byte{space}
		if w.horizon > 0 {
			from = appendOrdered(from, w.horizon)
		}
		w.horizon = never
		p.scan(from, SpaceEnd(space), func(entry, _ []byte) bool {
			since, _ := splitIndexEntry(entry)
			w.add(since, 1)
			return since < w.horizon
		})
	}
	if len(w.counts) == 0 {
		return never
	}
	return w.counts[0].since
}

// OldestWait returns since when the key that has waited longest for one of these has waited, or the zero time.
func (p *Processor) OldestWait(waits ...Wait) time.Time {
	oldest := int64(never)
	for _, wait := range waits {
		oldest = min(oldest, p.firstStart(wait))
	}
	if oldest == never {
		return time.Time{}
	}
	return timeOf(oldest)
}
