package state

const (
	minShare = 4 << 10
	// maxShare keeps a cache well within the segments that a reference can name.
	maxShare = maxSegments * maxSegmentBytes / 2
	// storeOverhead is what an open Pebble holds besides cached blocks.
	storeOverhead = 256 << 10

	// shrinkBytesPerRead is about how much can be copied in the time of one
	// Pebble read.
	shrinkBytesPerRead = 4 << 10
)

// blockCacheBytes is the part of the budget that Pebble's blocks and memtables share.
func blockCacheBytes(memory int64) int64 { return memory / 8 }

// shareOf divides the rest of the budget. Each running apply needs about a
// sixth of a share to sort in.
func shareOf(memory int64, stores, applies int) int {
	rest := memory - blockCacheBytes(memory)
	share := 6 * rest / int64(6*stores+min(stores, applies))
	return int(min(max(share-storeOverhead, share/2, minShare), maxShare-1))
}

func (s *Store) filterLimit() int { return s.share / 4 }

// adoptShare follows a change in the number of stores.
func (s *Store) adoptShare() {
	share := int(s.dir.share.Load())
	if share == s.share {
		return
	}
	s.share = share
	s.cache.segmentBytes = min(max(share/64, 256), maxSegmentBytes)
	s.filter.firstBytes = min(share/8, 2<<20)
	s.filter.current = s.filter.current.within(s.filterLimit())
	s.filter.next = s.filter.next.within(s.filterLimit())
}

// besidesLog is the memory that the store uses for all but the cache's segments.
func (s *Store) besidesLog() int {
	bytes := s.cache.index.Bytes() + s.filter.bytes() + s.ordered.bytes
	if s.open != nil {
		bytes += s.open.bytes()
	}
	for _, changes := range s.sealed {
		if changes.batch != nil {
			bytes += changes.batch.bytes()
		}
	}
	return bytes
}

// logLimit is the room for the cache's segments. The caller decides how large
// batches are, and they must not squeeze it to nothing.
func (s *Store) logLimit() int { return max(s.share-s.besidesLog(), s.share/4) }

// makeRoom brings the store back within its share. It waits for Pebble if it
// must, so the cache has to be at the end of a batch.
func (s *Store) makeRoom() {
	s.adoptShare()
	// Just under half, so that one generation can fill while another is applied.
	if s.cache.openBytes > s.logLimit()/20*9 {
		s.startApply(s.cache.open)
	}
	for s.Err() == nil && (s.cache.logBytes > s.logLimit() || len(s.cache.order) > maxSegments*3/4) {
		switch {
		case s.reclaim():
		case s.applying:
			s.applyDone.Wait()
		case s.unapplied:
			s.startApply(s.cache.open)
		default:
			return
		}
	}
	if s.filter.overfull() && s.Err() == nil {
		s.rebuildFilter(s.filter.added)
	}
}

// reclaim frees some memory, if it can without an apply. Shrinking a segment
// keeps more keys cached than evicting one, but that only pays while evicted
// keys are being asked for again; reads of Pebble earn the credit for it.
func (s *Store) reclaim() bool {
	oldest := s.cache.oldestApplied()
	fullness := 0.25
	if s.shrinkCredit > 0 || oldest == 0 {
		fullness = 0.75
	}
	if sparse := s.cache.sparsest(fullness); sparse != 0 {
		s.shrinkCredit = max(s.shrinkCredit-s.cache.segments[sparse].live, 0)
		s.cache.shrink(sparse)
		return true
	}
	if oldest != 0 {
		s.cache.evict(oldest, &s.filter)
	}
	return oldest != 0
}

// fitShare shrinks a store whose owner may be idle.
func (s *Store) fitShare() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Err() == nil {
		s.makeRoom()
	}
}
