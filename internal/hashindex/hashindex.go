// Package hashindex is a hash table of integers, for owners that keep their keys elsewhere.
//
// Unlike a Go map it gives the collector nothing to scan, and lets the memory loads of many searches
// overlap.
package hashindex

import (
	"hash/maphash"
	"runtime"
)

// seed differs in each process, so that no input can aim at collisions.
var seed = maphash.MakeSeed()

// Hash hashes a key.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// Index is a hash table with linear probing that holds no pointers. A slot is
// the upper half of a key's hash and a non-zero reference to the key; its
// owner compares the keys.
type Index struct {
	slots []uint64
	count int
}

const (
	minSlots = 16
	tagMask  = 0xffffffff_00000000
)

// Home is where the search for a hash starts. It rises with the hash, which
// lets resize run through both tables in order.
func (x *Index) Home(hash uint64) int { return int((hash >> 32) * uint64(len(x.slots)) >> 32) }

// After is the slot that a search tries next.
func (x *Index) After(slot int) int {
	if slot++; slot < len(x.slots) {
		return slot
	}
	return 0
}

// Probe returns the first slot from the given one that may hold hash, with
// its reference, or else the free slot that ends the search, with 0.
func (x *Index) Probe(hash uint64, slot int) (int, uint32) {
	for {
		if v := x.slots[slot]; v == 0 || (v^hash)&tagMask == 0 {
			return slot, uint32(v)
		}
		slot = x.After(slot)
	}
}

// SlotOf returns the slot that holds exactly this reference.
func (x *Index) SlotOf(hash uint64, ref uint32) (int, bool) {
	slot, found := x.Probe(hash, x.Home(hash))
	for found != 0 && found != ref {
		slot, found = x.Probe(hash, x.After(slot))
	}
	return slot, found != 0
}

// Set fills a slot that Probe returned. Other slot numbers are void afterwards.
func (x *Index) Set(slot int, hash uint64, ref uint32) {
	if x.slots[slot] == 0 {
		x.count++
	}
	x.slots[slot] = hash&tagMask | uint64(ref)
	if x.count*4 > len(x.slots)*3 {
		x.resize(x.count * 2)
	}
}

// Remove frees a slot and closes the gap, so that searches never slow down.
func (x *Index) Remove(gap int) {
	for slot := x.After(gap); x.slots[slot] != 0; slot = x.After(slot) {
		if x.distance(x.Home(x.slots[slot]), slot) >= x.distance(gap, slot) {
			x.slots[gap], gap = x.slots[slot], slot
		}
	}
	x.slots[gap] = 0
	x.count--
}

func (x *Index) distance(from, to int) int {
	if to < from {
		to += len(x.slots)
	}
	return to - from
}

func (x *Index) resize(slots int) {
	old := x.slots
	x.slots = make([]uint64, max(slots, minSlots))
	for _, v := range old {
		if v == 0 {
			continue
		}
		slot := x.Home(v)
		for x.slots[slot] != 0 {
			slot = x.After(slot)
		}
		x.slots[slot] = v
	}
}

// Reset empties the index and sizes it for the given number of keys.
func (x *Index) Reset(keys int) {
	slots := max(2*keys, minSlots)
	x.slots, x.count = append(x.slots[:0], make([]uint64, slots)...), 0
}

// Bytes is the memory that the index holds.
func (x *Index) Bytes() int { return 8 * cap(x.slots) }

// Warm loads the slots of several hashes together, so that searching for them need not wait for each.
func (x *Index) Warm(hashes []uint64) {
	var sum uint64
	for _, hash := range hashes {
		// A search often runs on into the next cache line.
		home := x.Home(hash)
		sum += x.slots[home] + x.slots[min(home+4, len(x.slots)-1)]
	}
	runtime.KeepAlive(sum)
}

// Touch loads one hash's slot, so that the wait overlaps with the caller's other work.
func (x *Index) Touch(hash uint64) { runtime.KeepAlive(x.slots[x.Home(hash)]) }

// Shrink gives memory back once most keys are gone.
func (x *Index) Shrink() {
	if slots := len(x.slots); slots > minSlots && x.count < slots/4 {
		x.resize(x.count * 2)
	}
}

// Len is the number of keys.
func (x *Index) Len() int { return x.count }
