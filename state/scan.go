package state

import (
	"bytes"
	"cmp"

	"github.com/RaduBerinde/btreemap"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// orderedKeys holds, in order, the keys whose changes Pebble may lack. It
// tracks only the spaces that were scanned since the last apply, so the
// others pay nothing for it.
type orderedKeys struct {
	tree   *btreemap.BTreeMap[string, struct{}]
	spaces [256]bool
	bytes  int
}

const orderedKeyOverhead = 40

func (o *orderedKeys) tracks(key []byte) bool { return o.spaces[key[0]] }

func (o *orderedKeys) add(key []byte) {
	if !o.tracks(key) {
		return
	}
	if _, _, had := o.tree.ReplaceOrInsert(string(key), struct{}{}); !had {
		o.bytes += len(key) + orderedKeyOverhead
	}
}

func (o *orderedKeys) remove(key []byte) {
	if _, _, had := o.tree.Delete(string(key)); had {
		o.bytes -= len(key) + orderedKeyOverhead
	}
}

func (o *orderedKeys) forget() {
	if o.tree != nil {
		*o = orderedKeys{}
	}
}

// track starts to keep a space's unapplied keys in order.
func (s *Store) track(space byte) {
	if s.ordered.tree == nil {
		s.ordered.tree = btreemap.New[string, struct{}](16, cmp.Compare[string])
	}
	s.ordered.spaces[space] = true
	add := func(key []byte) {
		if key[0] == space {
			s.ordered.add(key)
		}
	}
	s.cache.eachUnapplied(add)
	for _, changes := range append([]*Changes{{batch: s.open}}, s.sealed...) {
		for key := range changes.All() {
			add(key)
		}
	}
}

// Scan yields the keys from from up to but not including to, in order, with
// uncommitted changes, until yield returns false. It stays within the space
// of from; a nil to means the end of that space. The bytes are valid during
// the call of yield, which must not use the store.
func (s *Store) Scan(from, to []byte, yield func(key, value []byte) bool) {
	if len(from) == 0 {
		s.disk.stop(errEmptyKey)
	}
	s.enter()
	defer s.mu.Unlock()
	if s.Err() != nil || (to != nil && bytes.Compare(from, to) >= 0) {
		return
	}
	if !s.ordered.tracks(from) {
		s.track(from[0])
	}
	stored := s.disk.scan(from, to)
	var key []byte
	for changed := range s.ordered.tree.Ascend(btreemap.GE(string(from)), btreemap.Max[string]()) {
		key = append(key[:0], changed...)
		if key[0] != from[0] || (to != nil && bytes.Compare(key, to) >= 0) {
			break
		}
		if !stored.yieldBefore(key, yield) {
			return
		}
		if value, _ := s.fromMemory(key, hashindex.Hash(key)); value != nil && !yield(key, value) {
			return
		}
	}
	stored.yieldBefore(nil, yield)
}
