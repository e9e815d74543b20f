package state

import (
	"iter"
	"slices"
)

// uncommitted holds the changes that the changelog does not have yet: the open batch, and the sealed
// ones that are on their way there. Batches are committed oldest first.
type uncommitted struct {
	// open is nil until the first change after a Seal.
	open   *batch
	sealed []*Changes
	// lastKeys is the size of the batch before, and so a guess at the size of this one.
	lastKeys int
}

// newestFirst yields the batches that hold changes.
func (u *uncommitted) newestFirst(yield func(*batch) bool) {
	if u.open != nil && !yield(u.open) {
		return
	}
	for _, changes := range slices.Backward(u.sealed) {
		if changes.batch != nil && !yield(changes.batch) {
			return
		}
	}
}

func (u *uncommitted) get(key []byte, hash uint64) (value []byte, known bool) {
	for b := range u.newestFirst {
		if _, c := b.find(key, hash); c != nil {
			return b.value(c), true
		}
	}
	return nil, false
}

func (u *uncommitted) put(key, value []byte, hash uint64) {
	if u.open == nil {
		u.open = newBatch(min(u.lastKeys, smallBatch))
	} else if len(u.open.changes) == smallBatch && u.lastKeys > smallBatch {
		u.open, u.lastKeys = u.open.enlarged(u.lastKeys), 0
	}
	u.open.put(key, value, hash)
}

// seal hands the open batch to changes.
func (u *uncommitted) seal(changes *Changes) {
	if u.open != nil {
		changes.batch, u.lastKeys, u.open = u.open, len(u.open.changes), nil
	}
	u.sealed = append(u.sealed, changes)
}

func (u *uncommitted) isOldest(changes *Changes) bool {
	return len(u.sealed) > 0 && u.sealed[0] == changes
}

// takeOldest removes the oldest sealed batch and returns it, or nil if it had no changes.
func (u *uncommitted) takeOldest() (b *batch) {
	b, u.sealed[0].batch = u.sealed[0].batch, nil
	u.sealed = slices.Delete(u.sealed, 0, 1)
	return b
}

// Changes is a sealed batch on its way to the changelog.
type Changes struct {
	store *Store
	// batch is nil if nothing changed, and once the changes are committed.
	batch *batch
}

// All yields a changelog key and value for each changed key; a nil value is a tombstone. The key that
// was changed first comes first. All may run on any goroutine while the store is in use. The bytes are
// not copied, and stay valid until Committed.
func (c *Changes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		b := c.batch
		for i := 0; b != nil && i < len(b.changes); i++ {
			if !yield(b.key(&b.changes[i]), b.record(&b.changes[i])) {
				return
			}
		}
	}
}

// Committed reports that the changelog has the changes, and that next is the offset after them. The
// store's owner must call it, for the oldest sealed batch. It waits while Pebble is too far behind.
func (c *Changes) Committed(next int64) { c.store.commit(c, next) }
