// Package keysort sorts keys that lie scattered in memory.
//
// Comparing two such keys waits for main memory twice, so each item carries seven bytes of its key. The
// items are radix sorted by those bytes, and only those that tie fetch their next seven. Against
// slices.SortFunc on the keys, this saves 5% of the CPU a record with 3 million open keys.
package keysort

import (
	"encoding/binary"
	"math/bits"
)

// Item stands for a key.
type Item struct {
	chunk uint64
	// Ref is the number by which the caller knows the key.
	Ref uint32
}

// NewItem returns the item for a key.
func NewItem(key []byte, ref uint32) Item { return Item{chunkOf(key), ref} }

// Sort sorts new items by the bytes of their keys.
func Sort(items []Item, keyOf func(ref uint32) []byte) { sortFrom(items, 0, keyOf) }

// sortFrom sorts items whose keys are equal up to depth, where their chunks start.
func sortFrom(items []Item, depth int, keyOf func(ref uint32) []byte) {
	shift := sortRoughly(items)
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].chunk>>shift == items[0].chunk>>shift {
			n++
		}
		switch tied := items[:n]; {
		case n == 1:
		case shift > 0:
			sortFrom(tied, depth, keyOf)
		case keyGoesOn(tied[0].chunk):
			for i := range tied {
				tied[i].chunk = chunkOf(keyOf(tied[i].Ref)[depth+chunkBytes:])
			}
			sortFrom(tied, depth+chunkBytes, keyOf)
		}
		items = items[n:]
	}
}

// sortRoughly sorts items by their chunks, ignoring the lowest shift bits of each.
func sortRoughly(items []Item) (shift int) {
	if len(items) <= 32 {
		insertionSort(items)
		return 0
	}
	var differing uint64
	for _, item := range items {
		differing |= item.chunk ^ items[0].chunk
	}
	if differing != 0 {
		shift = max(bits.Len64(differing)-8, 0)
		sortByDigit(items, shift)
	}
	return shift
}

func insertionSort(items []Item) {
	for i, item := range items {
		for ; i > 0 && items[i-1].chunk > item.chunk; i-- {
			items[i] = items[i-1]
		}
		items[i] = item
	}
}

// sortByDigit sorts items in place by the eight bits of their chunks above the lowest shift.
func sortByDigit(items []Item, shift int) {
	// The items with each digit belong before end, and those before next are already there.
	var next, end [256]int32
	for _, item := range items {
		end[byte(item.chunk>>shift)]++
	}
	var total int32
	for digit, count := range end {
		next[digit] = total
		total += count
		end[digit] = total
	}
	for digit := range next {
		for next[digit] < end[digit] {
			// The swaps of one sweep do not depend on each other, so their waits for memory overlap.
			// Following each displaced item to its place would make them wait one by one.
			for i := next[digit]; i < end[digit]; i++ {
				to := &next[byte(items[i].chunk>>shift)]
				items[i], items[*to] = items[*to], items[i]
				*to++
			}
		}
	}
}

const chunkBytes = 7

// chunkOf packs a key's first seven bytes and then its length, counted up to eight. Two chunks
// compare as their keys do, unless they are equal.
func chunkOf(key []byte) uint64 {
	if len(key) > chunkBytes {
		return binary.BigEndian.Uint64(key)&^0xff | (chunkBytes + 1)
	}
	chunk := uint64(len(key))
	for i, b := range key {
		chunk |= uint64(b) << (56 - 8*i)
	}
	return chunk
}

func keyGoesOn(chunk uint64) bool { return byte(chunk) > chunkBytes }
