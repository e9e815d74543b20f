// Package scratch gives a command a sorted store for more entries than fit in memory. Read scratch.go first.
package scratch

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/eosproc/eosproc/state"
)

const (
	// batchBytes is how much is changed before the store may move it to disk.
	batchBytes = 1 << 20
	// entryOverhead is about what a change takes beyond its own bytes.
	entryOverhead = 64
)

// Store is a task's kind of store, in a temporary folder that only this user can read. One goroutine uses it.
// Like that store, it works until its first failure, which Err returns.
type Store struct {
	*state.Store
	dir    *state.Dir
	folder string
	// changed counts the bytes of the open batch, and batches those before it.
	changed int
	batches int64
}

// Open makes an empty store that takes about so much memory. An empty parent means the system's temporary folder.
func Open(parent string, memory int64) (_ *Store, err error) {
	s := new(Store)
	if s.folder, err = os.MkdirTemp(parent, "eosproc-scratch-"); err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	if s.dir, err = state.OpenDir(s.folder, state.Options{Memory: memory, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.folder))
	}
	if s.Store, err = s.dir.Open("scratch", 0, state.Identity{}, 0); err != nil {
		return nil, errors.Join(err, s.dir.Close(), os.RemoveAll(s.folder))
	}
	return s, nil
}

// Set copies key and value.
func (s *Store) Set(key, value []byte) {
	s.Store.Set(key, value)
	s.count(len(key) + len(value))
}

// Delete removes a key.
func (s *Store) Delete(key []byte) {
	s.Store.Delete(key)
	s.count(len(key))
}

func (s *Store) count(bytes int) {
	if s.changed += bytes + entryOverhead; s.changed >= batchBytes {
		s.changed, s.batches = 0, s.batches+1
		s.Seal().Committed(s.batches)
	}
}

// Close deletes the store, and writes nothing more to disk first.
func (s *Store) Close() error {
	return errors.Join(s.Destroy(), s.dir.Close(), os.RemoveAll(s.folder))
}
