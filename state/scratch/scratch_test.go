package scratch

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fill writes more than two memtables hold, in descending order.
func fill(t *testing.T, folder string) (*Store, *Table, int) {
	s, err := Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	const valueBytes, entries = 64 << 10, 3 * memTableBytes >> 16
	table := s.NewTable()
	for i := entries - 1; i >= 0; i-- {
		table.Set(fmt.Appendf(nil, "%04d", i), bytes.Repeat([]byte{byte(i)}, valueBytes))
	}
	return s, table, entries
}

func TestSpilledEntriesComeBackSortedAndLeaveNoFile(t *testing.T) {
	folder := t.TempDir()
	s, table, entries := fill(t, folder)
	s.NewTable().Set([]byte("0000"), []byte("another table's"))
	table.Delete([]byte("0000"))
	next := 1
	err := table.Each(func(key, value []byte) error {
		if string(key) != fmt.Sprintf("%04d", next) || value[len(value)-1] != byte(next) {
			return fmt.Errorf("entry %d is %s", next, key)
		}
		next++
		return nil
	})
	if err != nil || next != entries || table.Get([]byte("0000")) != nil || table.Get([]byte("0007"))[0] != 7 {
		t.Errorf("read up to %d of %d entries: %v", next, entries, err)
	}
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	if named, _ := os.ReadDir(folder); len(named) > 0 || len(s.files.contents) == 0 {
		t.Errorf("%d files are open, and %d have names", len(s.files.contents), len(named))
	}
}

func TestAFolderThatTakesNoFilesFailsTheStore(t *testing.T) {
	_, table, _ := fill(t, filepath.Join(t.TempDir(), "missing"))
	if err := table.Each(func(_, _ []byte) error { return nil }); !strings.Contains(fmt.Sprint(err), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
