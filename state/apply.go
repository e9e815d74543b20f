package state

import (
	"math/rand/v2"
	"slices"
	"time"
)

// defaultApplyAfter bounds the changelog tail that a crash leaves to replay.
// The longer it is, the more changes of one key become one write.
const defaultApplyAfter = 15 * time.Second

// advance moves the cache's position, and sees to it that Pebble follows.
func (s *Store) advance(position int64) {
	s.progress.position = position
	if !s.unapplied {
		s.unapplied = true
		generation := s.cache.open
		// Stores that started together would otherwise take every core at the same moment.
		s.timer = time.AfterFunc(s.dir.applyAfter/4*3+rand.N(s.dir.applyAfter/2), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.startApply(generation)
		})
	}
}

func (s *Store) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
	}
}

// startApply waits for a running apply, and then starts that of a generation
// unless someone else has.
func (s *Store) startApply(generation uint64) {
	for s.applying && s.cache.open == generation {
		s.applyDone.Wait()
	}
	if s.cache.open != generation || !s.unapplied || s.Err() != nil {
		return
	}
	s.stopTimer()
	s.unapplied, s.applying = false, true
	segments, progress := s.cache.freeze(), s.progress
	s.background.Go(func() {
		s.dir.applySlots <- struct{}{}
		written := s.write(segments, progress)
		<-s.dir.applySlots
		s.finishApply(generation, written)
	})
}

// write gives frozen segments to Pebble, and returns how many keys they held.
func (s *Store) write(segments [][]byte, p progress) int {
	count := 0
	for _, data := range segments {
		eachEntry(data, func(int, entry) { count++ })
	}
	items := make([]sortItem, 0, count)
	for number, data := range segments {
		eachEntry(data, func(offset int, e entry) {
			items = append(items, sortItem{chunkOf(e.key()), makeRef(uint16(number), offset)})
		})
	}
	entryOf := func(ref uint32) entry { return segments[ref>>16][ref&0xffff:] }
	sortItems(items, 0, func(ref uint32) []byte { return entryOf(ref).key() })
	s.disk.ingest(p, func(yield func(key, value []byte) bool) {
		for group := range slices.Chunk(items, warmGroup) {
			var sum uint64
			for _, item := range group {
				sum += entryOf(item.ref).touch()
			}
			keep(sum)
			for _, item := range group {
				if e := entryOf(item.ref); !yield(e.key(), e.value()) {
					return
				}
			}
		}
	})
	return count
}

func (s *Store) finishApply(generation uint64, written int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applying = false
	s.applyDone.Broadcast()
	if s.Err() == nil {
		s.cache.applied = generation
		s.counts.Applies++
		s.counts.AppliedKeys += int64(written)
		s.disk.closeIterators()
		s.ordered.forget()
	}
}

// applyAll waits until Pebble has everything that is committed. It returns
// only a failure that is new.
func (s *Store) applyAll() error {
	s.enter()
	defer s.mu.Unlock()
	if s.Err() != nil {
		return nil
	}
	s.startApply(s.cache.open)
	for s.applying {
		s.applyDone.Wait()
	}
	return s.Err()
}
