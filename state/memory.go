package state

const (
	minShare = 4 << 10
	// maxShare keeps a cache well within the segments that a reference can name.
	maxShare = maxSegments * maxSegmentBytes / 2
	// storeOverhead is what an open Pebble holds besides cached blocks.
	storeOverhead = 256 << 10

	// largestReserve, of all stores together, is room enough for the collector.
	largestReserve = 64 << 20

	// bytesPerRead is about how much can be copied in the time of one Pebble read.
	bytesPerRead = 4 << 10
)

// blockCacheBytes is the part of the budget that Pebble's blocks and memtables share.
func blockCacheBytes(memory int64) int64 { return memory / 12 }

// shareOf divides the rest of the budget. Each running apply needs about a
// sixth of a share to sort in.
func shareOf(memory int64, stores, applies int) int {
	rest := memory - blockCacheBytes(memory)
	share := 6 * rest / int64(6*stores+min(stores, applies))
	return int(min(max(share-storeOverhead, share/2, minShare), maxShare-1))
}

func (s *Store) filterLimit() int { return s.share / 4 }

// reserve is the part of the share that is used only while evicted keys are asked for again. A cache full
// of finished keys gains nothing, and the collector runs the more often the less memory is free.
// Reads of Pebble earn it, and evictions pay it back.
func (s *Store) reserve() int { return s.share / 100 * int(min(40, 100*largestReserve/s.dir.memory)) }

// creditRead notes that a key which was evicted has been asked for.
func (s *Store) creditRead() {
	s.shrinkCredit = min(s.shrinkCredit+bytesPerRead, s.share)
	s.earned = min(s.earned+bytesPerRead, s.reserve())
}

// adoptShare follows a change in the number of stores.
func (s *Store) adoptShare() {
	share := int(s.dir.share.Load())
	if share == s.share {
		return
	}
	s.share = share
	s.earned = min(s.earned, s.reserve())
	s.cache.segmentBytes = min(max(share/64, 256), maxSegmentBytes)
	s.filter.firstBytes = min(share/8, 2<<20)
	s.filter.current = s.filter.current.within(s.filterLimit())
	s.filter.next = s.filter.next.within(s.filterLimit())
}

// besidesLog is the memory of the store's indexes.
func (s *Store) besidesLog() int { return s.cache.index.Bytes() + s.filter.bytes() + s.ordered.bytes }

// logLimit is the room for the cache's segments. Uncommitted batches count in the budget of the caller, who
// sizes them: here each large one would empty the cache.
func (s *Store) logLimit() int {
	share := s.share - s.reserve() + s.earned
	return max(share-s.besidesLog(), share/4)
}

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
		s.earned = max(s.earned-s.cache.segments[oldest].live, 0)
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
