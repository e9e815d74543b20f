package disk

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// scheduler lets one database compact while it holds one of the slots that all of a process's databases share.
//
// A compaction holds a block of each table that it merges, and a block is as large as its largest value. Stores
// fill at the same pace, so they would all compact at once, with memory that no budget has set aside. Pebble's own
// scheduler knows only one database, and polls ten times a second.
//
//	idle --Pebble has work, or a compaction ends--> asking --a slot is free, and Pebble accepts--> compacting
//
// Pebble calls TrySchedule with its lock held, so the wait for a slot is on another goroutine.
type scheduler struct {
	disk  *Disk
	slots chan struct{}
	db    pebble.DBForCompaction

	// ended is closed by Unregister.
	ended     chan struct{}
	holdsSlot atomic.Bool
	askers    sync.WaitGroup

	mu sync.Mutex
	// busy is set unless the scheduler is idle. askAgain is set if Pebble has had new work meanwhile.
	busy, askAgain, unregistered bool
}

func newScheduler(d *Disk, slots chan struct{}) *scheduler {
	return &scheduler{disk: d, slots: slots, ended: make(chan struct{})}
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.db = db }

func (s *scheduler) Unregister() {
	s.mu.Lock()
	if !s.unregistered {
		s.unregistered = true
		close(s.ended)
	}
	s.mu.Unlock()
	s.askers.Wait()
}

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.askAgain = true
	s.askIfIdle()
	return false, nil
}

// askIfIdle is called with mu held. A store that has failed compacts no more, or Pebble would retry without pause.
func (s *scheduler) askIfIdle() {
	if s.askAgain && !s.busy && !s.unregistered && s.disk.Err() == nil {
		s.busy, s.askAgain = true, false
		s.askers.Go(s.ask)
	}
}

func (s *scheduler) ask() {
	select {
	case s.slots <- struct{}{}:
		s.holdsSlot.Store(true)
	case <-s.ended:
		return
	}
	if !s.offer() {
		s.finish(false)
	}
}

func (s *scheduler) offer() (accepted bool) {
	defer s.disk.survive()
	if s.disk.Err() != nil {
		return false
	}
	waiting, _ := s.db.GetWaitingCompaction()
	return waiting && s.db.Schedule(s)
}

// Done asks again, since one compaction may call for the next.
func (s *scheduler) Done() { s.finish(true) }

func (s *scheduler) finish(compacted bool) {
	s.freeSlot()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy, s.askAgain = false, s.askAgain || compacted
	s.askIfIdle()
}

// freeSlot may be called at any time, so that a database that was given up keeps no slot from the others.
func (s *scheduler) freeSlot() {
	if s.holdsSlot.Swap(false) {
		<-s.slots
	}
}

// The rest of Pebble's interfaces is for limits that change, and for metering. Neither happens here.

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
