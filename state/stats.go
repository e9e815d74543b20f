package state

// Stats describes all the stores of a [Dir].
type Stats struct {
	// Now, over the open stores.
	Stores     int64
	CacheBytes int64 // caches, filters and uncommitted changes, without Pebble's block cache
	CachedKeys int64
	DiskBytes  int64

	// Since OpenDir.
	Hits        int64 // Gets answered from memory
	Misses      int64 // Gets that waited for Pebble
	Reads       int64 // keys looked up in Pebble, by Get or Prefetch
	Applies     int64
	AppliedKeys int64
	Rebuilds    int64 // stores that were opened empty
}

func (s *Stats) add(other Stats) {
	s.Stores += other.Stores
	s.CacheBytes += other.CacheBytes
	s.CachedKeys += other.CachedKeys
	s.DiskBytes += other.DiskBytes
	s.Hits += other.Hits
	s.Misses += other.Misses
	s.Reads += other.Reads
	s.Applies += other.Applies
	s.AppliedKeys += other.AppliedKeys
	s.Rebuilds += other.Rebuilds
}

// Stats returns the current figures.
func (d *Dir) Stats() Stats {
	d.mu.Lock()
	defer d.mu.Unlock()
	total := d.retired
	for _, s := range d.stores {
		if s != nil {
			total.add(s.stats())
		}
	}
	return total
}

func (s *Store) stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.counts
	if s.Err() == nil {
		stats.Stores = 1
		stats.CacheBytes = int64(s.cache.logBytes + s.besidesLog())
		stats.CachedKeys = int64(s.cache.index.Len())
		stats.DiskBytes = s.disk.bytes()
	}
	return stats
}
