package scratch

import (
	"bytes"
	"fmt"
	"os"
	"testing"
)

func TestAStoreKeepsMoreThanItsMemoryAndLeavesNothing(t *testing.T) {
	const memory, entries = 4 << 20, 12_000
	parent, padding := t.TempDir(), bytes.Repeat([]byte("x"), 1000)
	s, err := Open(parent, memory)
	if err != nil {
		t.Fatal(err)
	}
	key := func(i int) []byte { return fmt.Appendf(nil, "k%06d", i) }
	for i := range entries {
		s.Set(key(i), append(key(i), padding...))
	}
	s.Delete(key(0))
	next := 1
	s.Scan([]byte("k"), nil, func(found, value []byte) bool {
		next++
		return bytes.Equal(found, key(next-1)) && bytes.HasPrefix(value, found)
	})
	if stats := s.dir.Stats(); next != entries || s.Err() != nil || stats.CacheBytes > 2*memory || stats.Applies == 0 {
		t.Errorf("the scan ended before entry %d of %d, with the error %v and %+v", next, entries, s.Err(), stats)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}
