package processor

import (
	"sync"
	"unsafe"
)

// workingSet holds the keys that the batch has touched, and those with a running step.
type workingSet struct {
	byKey    map[string]*keyState
	list     []*keyState
	lastSize int
}

// keyPool is shared by all tasks, since few of them have a large batch at any one time.
var keyPool = sync.Pool{New: func() any { return new(keyState) }}

func (w *workingSet) add(k *keyState) {
	if w.byKey == nil {
		w.byKey, w.list = make(map[string]*keyState, w.lastSize), make([]*keyState, 0, w.lastSize)
	}
	// The map borrows the key's bytes, and is dropped before k returns to the pool.
	w.byKey[unsafe.String(unsafe.SliceData(k.key()), len(k.key()))] = k
	w.list = append(w.list, k)
}

// load returns key's state for the rest of the batch.
func (p *Processor) load(key []byte) *keyState {
	if k := p.keys.byKey[string(key)]; k != nil {
		return k
	}
	k := keyPool.Get().(*keyState)
	p.read(k, key)
	p.keys.add(k)
	p.budget.taken += 2*overhead + len(key) + len(k.state)
	return k
}

func (p *Processor) read(k *keyState, key []byte) {
	k.blank()
	k.entry = KeyEntry(k.entry[:0], key)
	if stored := p.store.Get(k.entry); stored != nil {
		p.check("a key's state", k.decode(stored))
	}
}

func (p *Processor) flushKeys() {
	flushed := p.keys.list
	p.keys = workingSet{}
	for _, k := range flushed {
		p.reindex(k)
		if k.dirty {
			p.write(k)
		}
		if k.running {
			p.keys.add(k)
		} else {
			keyPool.Put(k)
		}
	}
	p.keys.lastSize = len(flushed)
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
	p.dropPrints(k)
	stored, indexed := k.stored, k.indexed
	k.blank()
	k.stored, k.indexed, k.dirty = stored, indexed, true
}
