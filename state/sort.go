package state

import (
	"encoding/binary"
	"math/bits"
)

// sortItem stands for a key, and carries a few of its bytes so that sorting
// seldom has to fetch it.
type sortItem struct {
	chunk uint64
	ref   uint32
}

const chunkBytes = 7

// chunkOf packs a key's first seven bytes and, below them, its length up to
// eight. Chunks then compare as their keys do, or tie.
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

// sortItems orders items by key, with an in-place radix sort. Their chunks
// must start at depth, before which all the keys are equal.
func sortItems(items []sortItem, depth int, keyOf func(ref uint32) []byte) {
	for len(items) > 1 {
		var differing uint64
		for _, item := range items {
			differing |= item.chunk ^ items[0].chunk
		}
		if differing != 0 {
			split(items, differing, func(part []sortItem) { sortItems(part, depth, keyOf) })
			return
		}
		if items[0].chunk&0xff <= chunkBytes {
			return
		}
		depth += chunkBytes
		for i := range items {
			items[i].chunk = chunkOf(keyOf(items[i].ref)[depth:])
		}
	}
}

// split puts items into ordered parts, and passes on those that need more work.
func split(items []sortItem, differing uint64, refine func([]sortItem)) {
	shift := 0
	if len(items) <= 32 {
		insertionSort(items)
	} else {
		shift = max(bits.Len64(differing)-8, 0)
		distribute(items, shift)
	}
	for start, end := 0, 1; start < len(items); start, end = end, end+1 {
		for end < len(items) && items[end].chunk>>shift == items[start].chunk>>shift {
			end++
		}
		if end-start > 1 {
			refine(items[start:end])
		}
	}
}

func insertionSort(items []sortItem) {
	for i, item := range items {
		for ; i > 0 && items[i-1].chunk > item.chunk; i-- {
			items[i] = items[i-1]
		}
		items[i] = item
	}
}

// distribute orders items by the eight bits of their chunks above shift.
func distribute(items []sortItem, shift int) {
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
			// The swaps of one sweep do not wait for each other, unlike a chase
			// of each displaced item, so their cache misses overlap.
			for i := next[digit]; i < end[digit]; i++ {
				to := &next[byte(items[i].chunk>>shift)]
				items[i], items[*to] = items[*to], items[i]
				*to++
			}
		}
	}
}
