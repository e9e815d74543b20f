package state

// Stats describes all the stores of a [Dir].
type Stats struct {
	// These describe the stores that are open. CacheBytes covers their caches, indexes and filters. It
	// leaves out uncommitted changes and Pebble's block cache.
	Stores, CacheBytes, CachedKeys, DiskBytes int64

	// The rest count from OpenDir on. Hits are the Gets that memory answered, and Misses are those that
	// waited for Pebble. Reads are the keys that a Get or a Prefetch looked up in Pebble.
	Hits, Misses, Reads int64
	// Applies counts the tables that were written to Pebble, and AppliedKeys the keys in them.
	Applies, AppliedKeys int64
	// Rebuilds counts the stores that were opened empty.
	Rebuilds int64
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
			total.add(s.committed.stats())
		}
	}
	return total
}

func (c *committed) stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.counts
	if c.disk.Err() == nil {
		stats.Stores = 1
		stats.CacheBytes = int64(c.cache.EntryBytes() + c.indexBytes())
		stats.CachedKeys = int64(c.cache.Len())
		stats.DiskBytes = c.disk.Bytes()
	}
	return stats
}
