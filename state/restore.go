package state

import (
	"fmt"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// Restored records enter the cache in small batches, which is faster than singly.
const (
	restoreBatchKeys  = 4 * warmGroup
	restoreBatchBytes = 32 << 10
)

// enter takes the lock for the store's owner, who must find all that it restored.
func (s *Store) enter() {
	s.mu.Lock()
	if s.restoring != nil {
		s.absorbRestored()
	}
}

func (s *Store) absorbRestored() {
	b := s.restoring
	s.restoring = nil
	if s.Err() == nil {
		s.ordered.forget()
		s.absorb(b, s.restoringUpTo)
	}
}

// Position returns the next changelog offset to read, 0 for an empty store.
func (s *Store) Position() int64 {
	s.enter()
	defer s.mu.Unlock()
	return s.progress.position
}

// Restore takes a copy of one committed changelog record, as [Changes.All]
// yields it. A record before Position is ignored. Memory stays flat, and an
// interrupted restore resumes from the last apply.
func (s *Store) Restore(key, value []byte, offset int64) error {
	value, err := DecodeRecord(key, value)
	if err != nil {
		return fmt.Errorf("changelog offset %d: %w", offset, err)
	}
	// Only the owner moves the position or uses the batch, so this needs no lock.
	if offset < max(s.progress.position, s.restoringUpTo) {
		return s.Err()
	}
	if s.restoring == nil {
		s.restoring = newBatch(restoreBatchKeys)
	}
	s.restoring.put(key, value, hashindex.Hash(key))
	s.restoringUpTo = offset + 1
	if len(s.restoring.changes) == restoreBatchKeys || len(s.restoring.data) >= restoreBatchBytes {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.absorbRestored()
	}
	return s.Err()
}

// Restored reports that the changelog has been read to its end, next.
func (s *Store) Restored(next int64) error {
	s.enter()
	defer s.mu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	if next < s.progress.position {
		return fmt.Errorf("store %s is at changelog offset %d, but the changelog ends at %d: check whether Kafka lost data",
			s.folder.path, s.progress.position, next)
	}
	s.progress.asOf = s.dir.now()
	s.advance(next)
	return nil
}
