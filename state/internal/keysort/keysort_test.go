package keysort

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SliceOf(rapid.Byte()).Draw(t, "prefix")
		keys := rapid.SliceOfN(rapid.SliceOf(rapid.SampledFrom([]byte{0, 0, 1, 8, 255})), 100, 300).Draw(t, "keys")
		items := make([]Item, len(keys))
		for i := range keys {
			keys[i] = slices.Concat(prefix, keys[i])
			items[i] = NewItem(keys[i], uint32(i))
		}
		Sort(items, func(ref uint32) []byte { return keys[ref] })
		for i, want := range slices.SortedFunc(slices.Values(keys), bytes.Compare) {
			if got := keys[items[i].Ref]; !bytes.Equal(got, want) {
				t.Fatalf("key %d is %q, want %q", i, got, want)
			}
		}
	})
}
