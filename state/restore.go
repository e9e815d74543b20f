package state

import (
	"fmt"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// Position returns the next changelog offset to read, which is 0 for an empty store.
func (s *Store) Position() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.committed.progress.position
}

// Restore takes a copy of one committed changelog record, as [Changes.All] yields it. It ignores a
// record before Position. A restore stays within the store's memory, and one that is interrupted
// resumes from the last apply.
func (s *Store) Restore(key, value []byte, offset int64) error {
	value, err := DecodeRecord(key, value)
	if err != nil {
		return fmt.Errorf("changelog offset %d: %w", offset, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := &s.committed; s.Err() == nil && offset >= c.progress.position {
		c.changedKeys.forget()
		c.cache.Put(key, value, hashindex.Hash(key))
		c.advance(offset + 1)
	}
	return s.Err()
}

// Restored reports that the changelog has been read to its end, which is the offset next.
func (s *Store) Restored(next int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	if position := s.committed.progress.position; next < position {
		return fmt.Errorf("store %s has its changelog up to offset %d, but the changelog ends at %d; check whether Kafka lost data",
			s.folder.Path, position, next)
	}
	s.committed.catchUp(next)
	return nil
}
