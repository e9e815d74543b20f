// Package hashindex is a hash table of integers, for owners that keep their keys elsewhere.
//
// A Go map would do the same job. This table takes half the memory of one, and lets its owner load the
// slots of many keys at once. Each owner says what that saves.
package hashindex

import (
	"hash/maphash"
	"runtime"
)

// seed differs in each process, so that no input can aim at collisions.
var seed = maphash.MakeSeed()

// Hash returns the hash by which an Index finds a key.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// Index maps keys to references, which are numbers other than 0 that its owner chooses. Call Reset
// before the first use.
//
// A slot is 0 while it is free. Otherwise its upper half is that of the key's hash, and its lower half
// is the reference. A search starts at a slot that follows from the hash and moves on one slot at a
// time. At most three quarters of the slots are used, so every search ends at a free one.
type Index struct {
	slots []uint64
	count int
}

const (
	minSlots = 16
	hashMask = 0xffffffff_00000000
)

// Reset empties the index and sizes it for the given number of keys.
func (x *Index) Reset(keys int) {
	x.slots, x.count = append(x.slots[:0], make([]uint64, max(2*keys, minSlots))...), 0
}

// Len returns the number of keys.
func (x *Index) Len() int { return x.count }

// Bytes returns the memory that the index holds.
func (x *Index) Bytes() int { return 8 * cap(x.slots) }

// Find returns a key's slot and reference. If the key is absent, it returns the free slot where the
// key belongs, and 0. Different keys can share a hash, so isKey must say whether a reference is the key's.
func (x *Index) Find(hash uint64, isKey func(ref uint32) bool) (slot int, ref uint32) {
	for slot = x.first(hash); ; slot = x.after(slot) {
		if v := x.slots[slot]; v == 0 || (v^hash)&hashMask == 0 && isKey(uint32(v)) {
			return slot, uint32(v)
		}
	}
}

// Guess returns the reference that Find would most likely return, without looking at any key.
func (x *Index) Guess(hash uint64) uint32 {
	_, ref := x.Find(hash, func(uint32) bool { return true })
	return ref
}

// Warm loads the slots of several hashes into the CPU's cache. These loads overlap, whereas each
// search would wait for main memory by itself.
func (x *Index) Warm(hashes []uint64) {
	var sum uint64
	for _, hash := range hashes {
		// A search often runs on into the next cache line.
		first := x.first(hash)
		sum += x.slots[first] + x.slots[min(first+4, len(x.slots)-1)]
	}
	runtime.KeepAlive(sum)
}

// Set fills a slot that Find returned. It may move every key to another slot.
func (x *Index) Set(slot int, hash uint64, ref uint32) {
	if x.slots[slot] == 0 {
		x.count++
	}
	x.slots[slot] = hash&hashMask | uint64(ref)
	if x.count*4 > len(x.slots)*3 {
		x.resize()
	}
}

// Remove frees a slot in which Find found a key. Later keys move back to close the gap, since a mark
// in its place would make searches slower over time.
func (x *Index) Remove(gap int) {
	for slot := x.after(gap); x.slots[slot] != 0; slot = x.after(slot) {
		if x.distance(x.first(x.slots[slot]), slot) >= x.distance(gap, slot) {
			x.slots[gap], gap = x.slots[slot], slot
		}
	}
	x.slots[gap] = 0
	x.count--
}

// Shrink gives memory back if most keys are gone.
func (x *Index) Shrink() {
	if slots := len(x.slots); slots > minSlots && x.count < slots/4 {
		x.resize()
	}
}

// resize moves the keys to a table that they fill by half.
func (x *Index) resize() {
	old := x.slots
	x.slots = make([]uint64, max(2*x.count, minSlots))
	for _, v := range old {
		if v == 0 {
			continue
		}
		slot := x.first(v)
		for x.slots[slot] != 0 {
			slot = x.after(slot)
		}
		x.slots[slot] = v
	}
}

// first returns the slot where the search for a hash starts. It rises with the hash, which lets
// resize run through both tables from one end to the other.
func (x *Index) first(hash uint64) int { return int((hash >> 32) * uint64(len(x.slots)) >> 32) }

func (x *Index) after(slot int) int {
	if slot++; slot < len(x.slots) {
		return slot
	}
	return 0
}

func (x *Index) distance(from, to int) int {
	if to < from {
		to += len(x.slots)
	}
	return to - from
}
