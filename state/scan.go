package state

import (
	"bytes"
	"cmp"

	"github.com/RaduBerinde/btreemap"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// Scan yields the keys in [from, to) with their values, sorted by key, until yield returns false. It
// sees uncommitted changes. It stays within the space of from, and a nil to means the end of that
// space. The bytes are valid only during the call of yield, which must not use the store.
func (s *Store) Scan(from, to []byte, yield func(key, value []byte) bool) {
	if len(from) == 0 {
		s.committed.disk.Stop(errEmptyKey)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Err() != nil || (to != nil && bytes.Compare(from, to) >= 0) {
		return
	}
	if !s.committed.changedKeys.tracks(from) {
		s.trackChanges(from[0])
	}
	// This merges two sorted lists. Where both have a key, memory has the newer value.
	stored := s.committed.disk.Scan(from, to)
	var key []byte
	for changed := range s.committed.changedKeys.tree.Ascend(btreemap.GE(string(from)), btreemap.Max[string]()) {
		key = append(key[:0], changed...)
		if key[0] != from[0] || (to != nil && bytes.Compare(key, to) >= 0) {
			break
		}
		if !stored.YieldBefore(key, yield) {
			return
		}
		if value, _ := s.fromMemory(key, hashindex.Hash(key)); value != nil && !yield(key, value) {
			return
		}
	}
	stored.YieldBefore(nil, yield)
}

// trackChanges adds a space to changedKeys.
func (s *Store) trackChanges(space byte) {
	changed := &s.committed.changedKeys
	changed.track(space)
	add := func(key []byte) {
		if key[0] == space {
			changed.add(key)
		}
	}
	s.committed.cache.EachUnapplied(add)
	for b := range s.uncommitted.newestFirst {
		for i := range b.changes {
			add(b.key(&b.changes[i]))
		}
	}
}

// changedKeys is a sorted list of the keys whose changes Pebble may lack, committed or not. A scan
// needs it because the batches and the cache are hash tables.
//
// Keeping every key sorted would slow each write down. So it tracks only the spaces that were scanned,
// and it is forgotten after each apply. The next scan builds it again.
type changedKeys struct {
	tree   *btreemap.BTreeMap[string, struct{}]
	spaces [256]bool
	bytes  int
}

// treeOverhead is about the memory that a key takes in the tree, beyond its bytes.
const treeOverhead = 40

func (c *changedKeys) track(space byte) {
	if c.tree == nil {
		c.tree = btreemap.New[string, struct{}](16, cmp.Compare[string])
	}
	c.spaces[space] = true
}

func (c *changedKeys) tracks(key []byte) bool { return c.spaces[key[0]] }

func (c *changedKeys) add(key []byte) {
	if !c.tracks(key) {
		return
	}
	if _, _, had := c.tree.ReplaceOrInsert(string(key), struct{}{}); !had {
		c.bytes += len(key) + treeOverhead
	}
}

func (c *changedKeys) remove(key []byte) {
	if _, _, had := c.tree.Delete(string(key)); had {
		c.bytes -= len(key) + treeOverhead
	}
}

func (c *changedKeys) forget() {
	if c.tree != nil {
		*c = changedKeys{}
	}
}
