package timers

import (
	"bytes"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/stored"
)

// Timer says what to do when an entry of one index is due.
type Timer struct {
	Index byte
	// An entry is due this long after its time. Indexes hold when a wait began and not when it ends, so that an
	// edited delay also applies to old waits.
	Delay time.Duration
	// ByWallClock is set if the times are the wall clock's, and not the stage's clock's.
	ByWallClock bool
	// Empty says that the index is known to have no entries yet, which spares a first scan.
	Empty bool
	// Wake gets the time and the key of a due entry. Within a batch, the entry may be out of date.
	Wake func(at int64, key []byte)
}

// Schedule reads a task's indexes in time order.
//
// It keeps a cursor into each index instead of a heap of all timers, so its memory does not grow with the
// number of keys that wait, and a restart loads nothing.
type Schedule struct {
	batch  *batch.Batch
	timers []runningTimer
}

type runningTimer struct {
	Timer
	// cursor is the name below which no entry needs waking.
	cursor []byte
	// earliest is a time before which no entry from the cursor on lies.
	earliest int64
}

// NewSchedule returns a schedule with no timers.
func NewSchedule(b *batch.Batch) *Schedule { return &Schedule{batch: b} }

// Start adds a timer. When a batch has no room for all that is due, earlier timers go first.
func (s *Schedule) Start(t Timer) {
	running := runningTimer{Timer: t, cursor: []byte{t.Index}}
	if t.Empty {
		running.earliest = clock.Never
	}
	s.timers = append(s.timers, running)
}

// Add adds an entry that belongs to no key's state. Its timer must Remove it when it is due.
func (s *Schedule) Add(index byte, at int64, name []byte) {
	entry := s.entry(index, at, name)
	s.batch.Store.Set(entry, []byte{})
	s.watch(entry)
}

// Remove deletes an entry from an index.
func (s *Schedule) Remove(index byte, at int64, name []byte) {
	s.batch.Store.Delete(s.entry(index, at, name))
}

func (s *Schedule) entry(index byte, at int64, name []byte) []byte {
	s.batch.Entry = stored.IndexEntry(s.batch.Entry[:0], index, at, name)
	return s.batch.Entry
}

// watch makes sure that an entry is woken in its time, even if the cursor has passed it.
func (s *Schedule) watch(entry []byte) {
	for i := range s.timers {
		if t := &s.timers[i]; t.Index == entry[0] {
			at, _ := stored.SplitIndexEntry(entry)
			if t.earliest == clock.Never || bytes.Compare(entry, t.cursor) < 0 {
				t.cursor = append(t.cursor[:0], entry...)
			}
			t.earliest = min(t.earliest, at)
		}
	}
}

func (t *runningTimer) due() int64 {
	if t.earliest == clock.Never {
		return clock.Never
	}
	return t.earliest + t.Delay.Milliseconds()
}

func (s *Schedule) timeFor(t *runningTimer) int64 {
	if t.ByWallClock {
		return s.batch.Now
	}
	return s.batch.Clock
}

// NextDue returns when, by the wall clock, Tick next has work, or clock.Never.
func (s *Schedule) NextDue() int64 {
	due := int64(clock.Never)
	for i := range s.timers {
		switch t := &s.timers[i]; {
		case t.ByWallClock || !s.batch.KeepsTime:
			due = min(due, t.due())
		case t.due() <= s.batch.Clock:
			due = min(due, s.batch.Now)
		}
	}
	return due
}

// NextDeadline returns a time that the stage's clock must reach before anything times out, or clock.Never.
func (s *Schedule) NextDeadline() int64 {
	due := int64(clock.Never)
	for i := range s.timers {
		if t := &s.timers[i]; !t.ByWallClock {
			due = min(due, t.due())
		}
	}
	return due
}

// Tick wakes what is due, for as long as the task has room for more work.
func (s *Schedule) Tick(hasRoom func() bool) {
	for i := range s.timers {
		for t := &s.timers[i]; t.due() <= s.timeFor(t) && hasRoom(); {
			for _, entry := range s.takeDue(t) {
				s.batch.Budget.Wake(batch.Overhead)
				t.Wake(stored.SplitIndexEntry(entry))
			}
		}
	}
}

// takeDue moves the cursor past the next few entries that are due, and returns them.
func (s *Schedule) takeDue(t *runningTimer) (due [][]byte) {
	const most = 64
	t.earliest = clock.Never
	s.batch.Scan(t.cursor, stored.SpaceEnd(t.Index), func(entry, _ []byte) bool {
		at, _ := stored.SplitIndexEntry(entry)
		if len(due) == most || at+t.Delay.Milliseconds() > s.timeFor(t) {
			t.earliest = at
			return false
		}
		due = append(due, bytes.Clone(entry))
		return true
	})
	if len(due) > 0 {
		t.cursor = append(append(t.cursor[:0], due[len(due)-1]...), 0)
	}
	return due
}
