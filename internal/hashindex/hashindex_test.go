package hashindex

import (
	"math/rand/v2"
	"testing"
)

// The keys here are their own references. They share a few hashes, the highest among them, so that
// searches pass over other keys and wrap around the table's end.
func TestIndexMatchesAMap(t *testing.T) {
	var index Index
	index.Reset(0)
	random, want := rand.New(rand.NewPCG(1, 1)), map[uint32]bool{}
	for step := range 50_000 {
		key := 1 + random.Uint32N(500)
		hash := ^(uint64(key%37) << 58)
		slot, ref := index.Find(hash, func(ref uint32) bool { return ref == key })
		if (ref == key) != want[key] || index.Len() != len(want) {
			t.Fatalf("step %d: key %d has the reference %d among %d keys; want present = %v among %d", step, key, ref, index.Len(), want[key], len(want))
		}
		if growing := step/5000%2 == 0; growing {
			index.Set(slot, hash, key)
			want[key] = true
		} else if ref != 0 {
			index.Remove(slot)
			index.Shrink()
			delete(want, key)
		}
	}
	if index.Bytes() > 8*minSlots {
		t.Fatalf("%d keys still take %d bytes", index.Len(), index.Bytes())
	}
}
