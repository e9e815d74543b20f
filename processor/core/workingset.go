package core

import (
	"bytes"
	"runtime"
	"sync"

	"github.com/eosproc/eosproc/internal/hashindex"
)

// workingSet holds the keys that the batch has touched, and those with a running step.
type workingSet struct {
	index    hashindex.Index // refers to the keys in groups, counting from 1
	groups   []*keyGroup
	size     uint32
	lastSize int
}

// keyGroup is a few keyStates that are reused together, so that the waits for their memory overlap.
type keyGroup [Lookahead]*keyState

// keyGroups is shared by all tasks, since few of them have a large batch at any one time.
var keyGroups = sync.Pool{New: func() any {
	group := new(keyGroup)
	for i := range group {
		group[i] = newKeyState()
	}
	return group
}}

func (w *workingSet) at(ref uint32) **keyState {
	return &w.groups[(ref-1)/Lookahead][(ref-1)%Lookahead]
}

// find returns key's state, or else the slot for it.
func (w *workingSet) find(key []byte, hash uint64) (slot int, k *keyState) {
	if w.size == 0 {
		w.index.Reset(w.lastSize)
	}
	slot, ref := w.index.Probe(hash, w.index.Home(hash))
	for ; ref != 0; slot, ref = w.index.Probe(hash, w.index.After(slot)) {
		if k := *w.at(ref); bytes.Equal(k.key(), key) {
			return slot, k
		}
	}
	return slot, nil
}

// add fills a slot that find returned, and gives the place of a spare keyState.
func (w *workingSet) add(slot int, hash uint64) **keyState {
	if w.size%Lookahead == 0 {
		group := keyGroups.Get().(*keyGroup)
		warm(group[:])
		w.groups = append(w.groups, group)
	}
	w.size++
	w.index.Set(slot, hash, w.size)
	return w.at(w.size)
}

// load returns key's state for the rest of the batch.
func (p *Processor) load(key []byte) *keyState {
	hash := hashindex.Hash(key)
	slot, k := p.keys.find(key, hash)
	if k != nil {
		return k
	}
	k = *p.keys.add(slot, hash)
	p.read(k, key)
	p.budget.taken += 2*overhead + len(key) + len(k.state)
	return k
}

// Lookahead is the most keys that Expect takes.
const Lookahead = 32

// Expect is a hint that records with these keys come next. Most of the time that a key takes is spent
// waiting for main memory, and here the waits of several overlap. It overwrites keys, and returns those
// that will be read from the store.
func (p *Processor) Expect(keys [][]byte) (unloaded [][]byte) {
	w := &p.keys
	if w.size == 0 {
		return keys
	}
	var hashes [Lookahead]uint64
	for i, key := range keys {
		hashes[i] = hashindex.Hash(key)
	}
	w.index.Warm(hashes[:len(keys)])
	var loaded [Lookahead]*keyState
	found, unloaded := loaded[:0], keys[:0]
	for i, key := range keys {
		if _, ref := w.index.Probe(hashes[i], w.index.Home(hashes[i])); ref != 0 {
			found = append(found, *w.at(ref))
		} else {
			unloaded = append(unloaded, key)
		}
	}
	warm(found)
	return unloaded
}

// warm loads a field from each cache line of each key.
func warm(keys []*keyState) {
	var sum int64
	for _, k := range keys {
		sum += int64(k.inline[0]) + int64(len(k.entry)+len(k.lines)) + k.next + k.head + k.since + k.indexed.since
	}
	runtime.KeepAlive(sum)
}

func (p *Processor) read(k *keyState, key []byte) {
	k.blank()
	k.entry = KeyEntry(k.entry[:0], key)
	if stored := p.store.Get(k.entry); stored != nil {
		p.check("a key's state", k.decode(stored))
	}
}

func (p *Processor) flushKeys() {
	flushed := p.keys
	p.keys = workingSet{}
	for n, group := range flushed.groups {
		keys := group[:min(Lookahead, int(flushed.size)-n*Lookahead)]
		warm(keys)
		for i, k := range keys {
			p.reindex(k)
			if k.dirty {
				p.write(k)
			}
			if k.running { // its job refers to it, so it changes places with a spare one
				hash := hashindex.Hash(k.key())
				slot, _ := p.keys.find(k.key(), hash)
				spare := p.keys.add(slot, hash)
				keys[i], *spare = *spare, k
			}
		}
		keyGroups.Put(group)
	}
	p.keys.lastSize = int(flushed.size)
}

func (p *Processor) write(k *keyState) {
	encoded := k.encode(p.value[:0])
	if encoded != nil {
		p.store.Set(k.entry, encoded)
		p.value = encoded
	} else if k.stored {
		p.store.Delete(k.entry)
	}
	k.stored, k.dirty = encoded != nil, false
}

// forget deletes a finished key.
func (p *Processor) forget(k *keyState) {
	notes := p.notesOf(k)
	p.dropTies(k, &notes)
	stored, fresh, lines, indexed := k.stored, k.fresh, k.lines, k.indexed
	k.blank()
	k.stored, k.fresh, k.lines, k.indexed, k.dirty = stored, fresh, lines, indexed, true
}
