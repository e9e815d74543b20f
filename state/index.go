package state

import "hash/maphash"

// seed differs in each process, so that no input can aim at collisions.
var seed = maphash.MakeSeed()

func hashKey(key []byte) uint64 { return maphash.Bytes(seed, key) }

// index is a hash table with linear probing that holds no pointers. A slot is
// the upper half of a key's hash and a non-zero reference to the key; its
// owner compares the keys.
type index struct {
	slots []uint64
	count int
}

const (
	minSlots = 16
	tagMask  = 0xffffffff_00000000
)

// home is where the search for a hash starts. It rises with the hash, which
// lets resize run through both tables in order.
func (x *index) home(hash uint64) int { return int((hash >> 32) * uint64(len(x.slots)) >> 32) }

func (x *index) after(slot int) int {
	if slot++; slot < len(x.slots) {
		return slot
	}
	return 0
}

// probe returns the first slot from the given one that may hold hash, with
// its reference, or else the free slot that ends the search, with 0.
func (x *index) probe(hash uint64, slot int) (int, uint32) {
	for {
		if v := x.slots[slot]; v == 0 || (v^hash)&tagMask == 0 {
			return slot, uint32(v)
		}
		slot = x.after(slot)
	}
}

// slotOf returns the slot that holds exactly this reference.
func (x *index) slotOf(hash uint64, ref uint32) (int, bool) {
	slot, found := x.probe(hash, x.home(hash))
	for found != 0 && found != ref {
		slot, found = x.probe(hash, x.after(slot))
	}
	return slot, found != 0
}

// set fills a slot that probe returned. Other slot numbers are void afterwards.
func (x *index) set(slot int, hash uint64, ref uint32) {
	if x.slots[slot] == 0 {
		x.count++
	}
	x.slots[slot] = hash&tagMask | uint64(ref)
	if x.count*4 > len(x.slots)*3 {
		x.resize(x.count * 2)
	}
}

// remove frees a slot and closes the gap, so that searches never slow down.
func (x *index) remove(gap int) {
	for slot := x.after(gap); x.slots[slot] != 0; slot = x.after(slot) {
		if x.distance(x.home(x.slots[slot]), slot) >= x.distance(gap, slot) {
			x.slots[gap], gap = x.slots[slot], slot
		}
	}
	x.slots[gap] = 0
	x.count--
}

func (x *index) distance(from, to int) int {
	if to < from {
		to += len(x.slots)
	}
	return to - from
}

func (x *index) resize(slots int) {
	old := x.slots
	x.slots = make([]uint64, max(slots, minSlots))
	for _, v := range old {
		if v == 0 {
			continue
		}
		slot := x.home(v)
		for x.slots[slot] != 0 {
			slot = x.after(slot)
		}
		x.slots[slot] = v
	}
}

// reset empties the index and sizes it for the given number of keys.
func (x *index) reset(keys int) {
	slots := max(2*keys, minSlots)
	x.slots, x.count = append(x.slots[:0], make([]uint64, slots)...), 0
}

func (x *index) bytes() int { return 8 * cap(x.slots) }
