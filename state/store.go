package state

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// Store is one task's state. One goroutine uses it. A key's first byte is its
// space, so no key is empty.
type Store struct {
	dir        *Dir
	folder     folder
	disk       *disk
	background sync.WaitGroup
	closeOnce  sync.Once

	// mu lets applies finish, and the budget shrink, while the owner is idle.
	mu       sync.Mutex
	open     *batch // nil until the first change
	lastKeys int    // in the batch before
	sealed   []*Changes
	cache    cache
	filter   filter
	ordered  orderedKeys
	counts   Stats

	restoring     *batch // the last few restored records; see enter
	restoringUpTo int64

	progress  progress // of the cache
	unapplied bool     // progress moved since the last apply began
	applying  bool
	applyDone sync.Cond
	timer     *time.Timer

	share        int // of the folder's memory
	earned       int // of its reserve
	shrinkCredit int // see reclaim
	recentReads  int // of Pebble, since the last Prefetch began
}

// Err returns the failure that ended the store, if any. From then on Get
// returns nil, and the caller must not commit. If the cause is corruption,
// the next Open rebuilds the store.
func (s *Store) Err() error { return s.disk.err() }

// Get returns a key's value, valid until the next call on the store, or nil
// if it has none. An empty value is not nil.
func (s *Store) Get(key []byte) []byte {
	hash := hashindex.Hash(key)
	s.enter()
	defer s.mu.Unlock()
	if s.Err() != nil {
		return nil
	}
	if value, known := s.fromMemory(key, hash); known || !s.filter.mayHold(hash) {
		s.counts.Hits++
		return value
	}
	s.counts.Misses++
	return s.fromDisk(key, hash, s.disk.get)
}

func (s *Store) fromMemory(key []byte, hash uint64) (value []byte, known bool) {
	// This load overlaps with the search of the batches.
	s.cache.index.Touch(hash)
	if value, known = s.uncommitted(key, hash); known {
		return value, true
	}
	if _, ref := s.cache.find(key, hash); ref != 0 {
		return s.cache.entry(ref).value(), true
	}
	return nil, false
}

func (s *Store) uncommitted(key []byte, hash uint64) (value []byte, known bool) {
	for b, older := s.open, len(s.sealed); ; b = s.sealed[older].batch {
		if b != nil {
			if _, c := b.find(key, hash); c != nil {
				return b.value(c), true
			}
		}
		if older--; older < 0 {
			return nil, false
		}
	}
}

// fromDisk reads a key that is not in memory, and caches the answer.
func (s *Store) fromDisk(key []byte, hash uint64, read func(key []byte) []byte) []byte {
	s.counts.Reads++
	s.recentReads++
	value := read(key)
	if value != nil {
		s.creditRead()
	}
	segments := len(s.cache.order)
	value = s.cache.remember(key, value, hash)
	if len(s.cache.order) != segments {
		s.makeRoom()
	}
	if s.Err() != nil {
		return nil
	}
	return value
}

// Set gives a key a value, and copies both.
func (s *Store) Set(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	s.change(key, value)
}

// Delete removes a key.
func (s *Store) Delete(key []byte) { s.change(key, nil) }

func (s *Store) change(key, value []byte) {
	if len(key) == 0 {
		s.disk.stop(errEmptyKey)
		return
	}
	hash := hashindex.Hash(key)
	s.enter()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = newBatch(min(s.lastKeys, smallBatch))
	} else if len(s.open.changes) == smallBatch && s.lastKeys > smallBatch {
		s.open, s.lastKeys = s.open.enlarged(s.lastKeys), 0
	}
	s.open.put(key, value, hash)
	s.ordered.add(key)
}

// Seal returns the changes since the last Seal. Reads go on seeing them.
func (s *Store) Seal() *Changes {
	s.enter()
	defer s.mu.Unlock()
	changes := &Changes{store: s, batch: s.open}
	if s.open != nil {
		s.lastKeys, s.open = len(s.open.changes), nil
	}
	s.sealed = append(s.sealed, changes)
	return changes
}

func (s *Store) commit(changes *Changes, next int64) {
	s.enter()
	defer s.mu.Unlock()
	if len(s.sealed) == 0 || s.sealed[0] != changes {
		s.disk.stop(errors.New("changes were committed twice or out of order"))
	}
	if s.Err() != nil {
		return
	}
	s.sealed = slices.Delete(s.sealed, 0, 1)
	b := changes.batch
	changes.batch = nil
	s.progress.asOf = s.dir.now()
	s.absorb(b, next)
}

// absorb moves a committed batch, if any, into the cache. It keeps the lock
// until the position has moved too, as an apply must not see half a batch.
func (s *Store) absorb(b *batch, next int64) {
	if b != nil {
		for group := range slices.Chunk(b.changes, warmGroup) {
			if len(s.cache.order)+len(group) >= maxSegments {
				s.disk.stop(errors.New("one batch changed more than a store can cache: it will be restored from the changelog"))
				return
			}
			s.absorbGroup(b, group)
		}
		b.recycle()
	}
	s.advance(next)
	s.makeRoom()
}

func (s *Store) absorbGroup(b *batch, group []change) {
	var hashes [warmGroup]uint64
	for i := range group {
		hashes[i] = group[i].hash
	}
	s.cache.warm(hashes[:len(group)], &s.filter)
	for i := range group {
		c := &group[i]
		key := b.key(c)
		if !s.cache.put(key, b.value(c), c.hash, &s.filter) && s.ordered.tracks(key) {
			if _, changedAgain := s.uncommitted(key, c.hash); !changedAgain {
				s.ordered.remove(key)
			}
		}
	}
}

// Close applies what is committed, so that a restart replays nothing, drops
// what is not, and gives the store's memory to the others.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		err = s.applyAll()
		s.disk.stop(errClosed)
		s.release()
		s.background.Wait()
		err = errors.Join(err, s.disk.close())
		s.dir.leave(s)
	})
	return err
}

// release frees the store's memory. Sealed batches are not recycled, since a
// producer may still be reading them.
func (s *Store) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.applying {
		s.applyDone.Wait()
	}
	s.stopTimer()
	s.open, s.sealed, s.cache = nil, nil, newCache()
	s.filter = filter{next: newBloom(0)} // a build may still add to it
	s.ordered.forget()
}

// Destroy closes the store and deletes it.
func (s *Store) Destroy() error {
	s.disk.stop(errClosed)
	_ = s.Close() // whatever went wrong with the files, they go
	return s.dir.destroy(s.folder)
}
