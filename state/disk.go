package state

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// In Pebble, a prefix keeps the store's keys apart from its progress.
const dataPrefix = 'd'

var progressKey = []byte{'p'}

// disk is a store's Pebble. Its methods return no errors: the first failure
// is kept, and ends the store.
type disk struct {
	folder  folder
	log     *slog.Logger
	db      *pebble.DB
	table   sstable.WriterOptions
	failure atomic.Pointer[error]

	// Opening an iterator costs more than a seek, so these two live until the
	// next apply or compaction. The store's lock guards them.
	points, ranges *pebble.Iterator
	compacted      atomic.Bool
	lower, upper   []byte
}

func (d *disk) err() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// stop ends the store, and reports whether this is the first reason to.
func (d *disk) stop(cause error) bool {
	err := fmt.Errorf("store %s: %w", d.folder.path, cause)
	return d.failure.CompareAndSwap(nil, &err)
}

// check ends the store if Pebble or its files failed. In doubt about the
// files, it has them rebuilt.
func (d *disk) check(err error) {
	switch {
	case err == nil:
	case blamesMachine(err):
		d.stop(fmt.Errorf("%w; check the disk's space, its permissions and the limit on open files", err))
	case d.stop(fmt.Errorf("%w; it will be rebuilt from the changelog", err)):
		if err := d.folder.markCorrupt(); err != nil {
			d.log.Error("cannot mark the store as corrupt: delete its folder", "error", err)
		}
	}
}

// survive, when deferred, turns a panic of Pebble over its files into a failure.
func (d *disk) survive() {
	switch cause := recover().(type) {
	case nil:
	case error:
		d.check(fmt.Errorf("pebble: %w", cause))
	default:
		d.check(fmt.Errorf("pebble: %v", cause))
	}
}

func (d *disk) iterator(kept **pebble.Iterator) *pebble.Iterator {
	if d.compacted.Load() {
		d.closeIterators()
	}
	if *kept == nil {
		it, err := d.db.NewIter(nil)
		d.check(err)
		*kept = it
	}
	return *kept
}

func (d *disk) closeIterators() {
	d.compacted.Store(false)
	for _, it := range []*pebble.Iterator{d.points, d.ranges} {
		if it != nil {
			d.check(it.Close())
		}
	}
	d.points, d.ranges = nil, nil
}

func withPrefix(buffer, key []byte) []byte { return append(append(buffer[:0], dataPrefix), key...) }

// get returns a key's value, valid until the next call, or nil.
func (d *disk) get(key []byte) []byte {
	d.lower = withPrefix(d.lower, key)
	return d.seek(d.lower, (*pebble.Iterator).SeekPrefixGE)
}

// getNear is get for a key that is only a little after the one before. Stepping on in every table then
// costs less than asking their filters.
func (d *disk) getNear(key []byte) []byte {
	d.lower = withPrefix(d.lower, key)
	return d.seek(d.lower, (*pebble.Iterator).SeekGE)
}

// progress returns the stored record of the last apply, or nil.
func (d *disk) progress() []byte { return d.seek(progressKey, (*pebble.Iterator).SeekPrefixGE) }

func (d *disk) seek(key []byte, move func(*pebble.Iterator, []byte) bool) []byte {
	defer d.survive()
	it := d.iterator(&d.points)
	if it == nil {
		return nil
	}
	if !move(it, key) || !bytes.Equal(it.Key(), key) {
		d.check(it.Error())
		return nil
	}
	return d.value(it)
}

// value is nil only after a failure.
func (d *disk) value(it *pebble.Iterator) []byte {
	value, err := it.ValueAndErr()
	d.check(err)
	if value == nil && err == nil {
		return []byte{}
	}
	return value
}

// cursor walks over a range of Pebble's keys.
type cursor struct {
	disk  *disk
	it    *pebble.Iterator
	valid bool
}

func (d *disk) scan(from, to []byte) cursor {
	d.lower = withPrefix(d.lower, from)
	switch {
	case to != nil && to[0] == from[0]:
		d.upper = withPrefix(d.upper, to)
	case from[0] < 0xff:
		d.upper = append(d.upper[:0], dataPrefix, from[0]+1)
	default:
		d.upper = append(d.upper[:0], dataPrefix+1)
	}
	c := cursor{disk: d, it: d.iterator(&d.ranges)}
	if c.it != nil {
		c.it.SetBounds(d.lower, d.upper)
		c.move((*pebble.Iterator).First)
	}
	return c
}

func (c *cursor) move(step func(*pebble.Iterator) bool) {
	defer c.disk.survive()
	c.valid = false // also after a panic
	if c.valid = step(c.it); !c.valid {
		c.disk.check(c.it.Error())
	}
}

// yieldBefore yields the keys before end, or all for nil, and skips end
// itself. It reports whether the scan goes on.
func (c *cursor) yieldBefore(end []byte, yield func(key, value []byte) bool) bool {
	for ; c.valid; c.move((*pebble.Iterator).Next) {
		key, order := c.it.Key()[1:], -1
		if end != nil {
			order = bytes.Compare(key, end)
		}
		if order > 0 {
			break
		}
		if order < 0 {
			if value := c.disk.value(c.it); value == nil || !yield(key, value) {
				return false
			}
		}
	}
	return c.disk.err() == nil
}

// eachKey visits every key. It needs no lock.
func (d *disk) eachKey(visit func(key []byte) bool) {
	defer d.survive()
	it, err := d.db.NewIter(&pebble.IterOptions{UpperBound: []byte{dataPrefix + 1}})
	if err != nil {
		d.check(err)
		return
	}
	defer func() { d.check(it.Close()) }()
	for valid := it.First(); valid && visit(it.Key()[1:]); {
		valid = it.Next()
	}
}

// ingest adds sorted changes and their progress to Pebble, all or nothing.
// Handing over a finished table costs a fraction of a write batch, which
// would pass through a memtable first.
func (d *disk) ingest(p progress, changes iter.Seq2[[]byte, []byte]) {
	defer d.survive()
	path := d.folder.file(tableFile)
	err := d.writeTable(path, p, changes)
	if err == nil && d.err() == nil {
		err = d.db.Ingest(context.Background(), []string{path})
	}
	d.check(err)
}

func (d *disk) writeTable(path string, p progress, changes iter.Seq2[[]byte, []byte]) error {
	file, err := d.folder.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewRawWriter(objstorageprovider.NewFileWritable(bufferedFile{file, bufio.NewWriterSize(file, 128<<10)}), d.table)
	add := func(key, value []byte) error {
		kind := pebble.InternalKeyKindSet
		if value == nil {
			kind = pebble.InternalKeyKindDelete
		}
		return w.Add(pebble.MakeInternalKey(key, 0, kind), value, false)
	}
	var prefixed []byte
	for key, value := range changes {
		prefixed = withPrefix(prefixed, key)
		if err := add(prefixed, value); err != nil {
			return errors.Join(err, w.Close())
		}
	}
	return errors.Join(add(progressKey, p.encode()), w.Close())
}

// bufferedFile saves the system call that Pebble would make for each block.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }

func (f bufferedFile) Sync() error {
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	return f.File.Sync()
}

func (d *disk) bytes() int64 { return int64(d.db.Metrics().DiskSpaceUsage()) }

func (d *disk) close() error {
	defer d.survive()
	d.closeIterators()
	if d.db == nil {
		return nil
	}
	return d.db.Close()
}
