// Package scratch is sorted temporary storage for a tool whose working set may not fit in memory.
//
// A store takes about 40 MiB of memory however much it holds, and one that holds little never touches the disk.
// Its files have no names (files.go), so no other user can open them, and they go with the process however it ends.
package scratch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	memTableBytes = 12 << 20
	cacheBytes    = 8 << 20
	// entryOverhead is about what an entry takes in Pebble's memory, beyond its bytes.
	entryOverhead = 64
)

// Store holds any number of tables. Any goroutine may use it.
//
// It keeps its first failure for Err, and may lack entries from then on. So check Err before acting on what was read.
type Store struct {
	db     *pebble.DB
	files  *unnamedFiles
	tables atomic.Uint32

	failing sync.Once
	failed  chan struct{}
	err     error

	// mu guards the fields below.
	mu        sync.Mutex
	unflushed int
	flushed   <-chan struct{}
}

// Open returns an empty store, whose files will be in folder. An empty folder means the system's temporary one.
func Open(folder string) (*Store, error) {
	s := &Store{files: newUnnamedFiles(cmp.Or(folder, os.TempDir())), failed: make(chan struct{})}
	o := &pebble.Options{
		FS: s.files, DisableWAL: true, MemTableSize: memTableBytes, Logger: logger{s},
		CacheSize:     cacheBytes + 2*memTableBytes, // Pebble takes its memtables out of the cache's share.
		EventListener: &pebble.EventListener{BackgroundError: s.check},
		// Pebble would stall a writer for ever if the disk were full, so pace does the waiting instead.
		MemTableStopWritesThreshold: math.MaxInt16, L0StopWritesThreshold: math.MaxInt32,
		L0CompactionThreshold: 12, LBaseMaxBytes: 1 << 30, DisableTableStats: true,
	}
	o.TargetFileSizes[0] = 32 << 20
	for level := range o.Levels {
		o.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	var err error
	if s.db, err = pebble.Open("", o); err != nil {
		return nil, fmt.Errorf("cannot open a temporary store: %w", err)
	}
	return s, nil
}

// Close frees the store's memory and files. No table may be in use.
func (s *Store) Close() {
	_ = s.db.Close()
	s.files.removeAll()
}

// Err returns the store's first failure.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.err
	default:
		return nil
	}
}

func (s *Store) check(err error) {
	if err == nil {
		return
	}
	s.failing.Do(func() {
		s.err = fmt.Errorf("cannot keep temporary files in %s: %w; set TMPDIR to a folder with more room", s.files.folder, err)
		close(s.failed)
	})
}

// pace lets writers fill one memtable while the one before it is written to the disk.
func (s *Store) pace(written int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unflushed += written + entryOverhead; s.unflushed < memTableBytes*7/8 {
		return
	}
	if s.flushed != nil {
		select {
		case <-s.flushed:
		case <-s.failed:
			return
		}
	}
	flushed, err := s.db.AsyncFlush()
	s.check(err)
	s.unflushed, s.flushed = 0, flushed
}

// Table is a sorted map within a store. It implements batch.Store.
type Table struct {
	store  *Store
	prefix []byte
}

// NewTable returns an empty table.
func (s *Store) NewTable() *Table {
	return &Table{s, binary.BigEndian.AppendUint32(nil, s.tables.Add(1))}
}

func (t *Table) name(key []byte) []byte { return slices.Concat(t.prefix, key) }

// Get returns a copy of the value, or nil for a missing key.
func (t *Table) Get(key []byte) []byte {
	value, held, err := t.store.db.Get(t.name(key))
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			t.store.check(err)
		}
		return nil
	}
	defer held.Close()
	return append([]byte{}, value...)
}

// Set copies key and value.
func (t *Table) Set(key, value []byte) {
	if t.store.Err() == nil {
		t.store.check(t.store.db.Set(t.name(key), value, pebble.NoSync))
		t.store.pace(len(key) + len(value))
	}
}

// Delete removes key.
func (t *Table) Delete(key []byte) {
	if t.store.Err() == nil {
		t.store.check(t.store.db.Delete(t.name(key), pebble.NoSync))
		t.store.pace(len(key))
	}
}

// Scan yields the entries from from up to, but not including, to. A nil to means the table's end. Yield may use the
// store, but the scan does not see what it changes. The bytes are valid only during the call.
func (t *Table) Scan(from, to []byte, yield func(key, value []byte) bool) {
	lower, upper := t.name(from), t.name(to)
	if to == nil {
		upper = binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(t.prefix)+1)
	}
	if bytes.Compare(lower, upper) >= 0 {
		return
	}
	entries, err := t.store.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if t.store.check(err); err != nil {
		return
	}
	for more := entries.First(); more && t.store.Err() == nil && yield(entries.Key()[len(t.prefix):], entries.Value()); {
		more = entries.Next()
	}
	t.store.check(entries.Close())
}

// Each calls each for all the entries in order, until it or the store fails.
func (t *Table) Each(each func(key, value []byte) error) (err error) {
	t.Scan(nil, nil, func(key, value []byte) bool {
		err = each(key, value)
		return err == nil
	})
	if err == nil {
		err = t.store.Err()
	}
	return err
}

// logger keeps Pebble quiet. What is fatal to Pebble ends the store, and not the process.
type logger struct{ store *Store }

func (logger) Infof(string, ...any)                {}
func (logger) Errorf(string, ...any)               {}
func (l logger) Fatalf(format string, args ...any) { l.store.check(fmt.Errorf(format, args...)) }
