package state

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	lockFile     = "lock"
	memberIDFile = "member-id"

	defaultMemory = 256 << 20
	maxOpenTables = 2048
)

// Options configures a [Dir]. The zero value works.
type Options struct {
	// Memory is the budget in bytes of all the Dir's stores together: caches,
	// filters and Pebble, but not uncommitted changes. The default is 256 MiB.
	Memory int64
	Logger *slog.Logger     // nil is slog's default
	FS     vfs.FS           // nil is the disk
	Now    func() time.Time // nil is the clock
}

// Dir is a process's state folder, and the memory that its stores share. Any
// goroutine may use it.
type Dir struct {
	path     string
	fs       vfs.FS
	log      *slog.Logger
	now      func() time.Time
	lock     io.Closer
	memberID string

	memory     int64
	share      atomic.Int64 // of one store
	blocks     *pebble.Cache
	files      *pebble.FileCache
	applySlots chan struct{}
	applyAfter time.Duration

	// mu is taken before a store's lock, never after.
	mu      sync.Mutex
	stores  map[string]*Store // by path; nil while being opened or deleted
	claims  sync.WaitGroup
	retired Stats // the counts of closed stores
	closed  bool
}

// OpenDir opens a state folder, which it creates if need be, and takes a lock
// that ends with the process. If another has it, the error is [ErrLocked].
func OpenDir(path string, opts Options) (*Dir, error) {
	d := &Dir{
		path:       path,
		fs:         cmp.Or(opts.FS, vfs.Default),
		log:        cmp.Or(opts.Logger, slog.Default()),
		now:        opts.Now,
		memory:     cmp.Or(max(opts.Memory, 0), defaultMemory),
		applySlots: make(chan struct{}, max(2, runtime.GOMAXPROCS(0)/2)),
		applyAfter: defaultApplyAfter,
		stores:     map[string]*Store{},
	}
	if d.now == nil {
		d.now = time.Now
	}
	switch err := d.occupy(); {
	case errors.Is(err, ErrLocked):
		return nil, fmt.Errorf("state folder %s is %w: stop that one, or give this one its own state_dir", d.path, err)
	case err != nil:
		return nil, fmt.Errorf("state folder %s: %w; set state_dir to a folder that this user can write to", d.path, err)
	}
	d.blocks = pebble.NewCache(blockCacheBytes(d.memory))
	d.files = pebble.NewFileCache(2, maxOpenTables)
	return d, nil
}

// occupy creates the folder, locks it and reads its member id.
func (d *Dir) occupy() error {
	if d.fs == vfs.Default {
		// Within one process, the lock goes by the path's spelling.
		path, err := filepath.Abs(d.path)
		if err != nil {
			return err
		}
		d.path = path
	}
	root := folder{d.fs, d.path}
	err := root.create()
	if err != nil {
		return err
	}
	if d.lock, err = d.fs.Lock(root.file(lockFile)); err != nil {
		if _, cannotOpen := errors.AsType[*fs.PathError](err); cannotOpen {
			return err
		}
		return fmt.Errorf("%w (%w)", ErrLocked, err)
	}
	if d.memberID, err = root.read(memberIDFile); err == nil && d.memberID == "" {
		d.memberID = rand.Text()
		err = root.write(memberIDFile, d.memberID)
	}
	if err != nil {
		return errors.Join(err, d.lock.Close())
	}
	return nil
}

// MemberID returns a random name that stays with the folder.
func (d *Dir) MemberID() string { return d.memberID }

// claim reserves a store's folder.
func (d *Dir) claim(f folder) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return fmt.Errorf("state folder %s is closed", d.path)
	}
	if _, taken := d.stores[f.path]; taken {
		return fmt.Errorf("store %s is already open", f.path)
	}
	d.stores[f.path] = nil
	d.claims.Add(1)
	return nil
}

func (d *Dir) unclaim(f folder) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.stores, f.path)
	d.claims.Done()
}

// join turns a claim into an open store, for which the others make room.
func (d *Dir) join(s *Store) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.divideMemory()
	s.start()
	for _, other := range d.stores {
		if other != nil {
			go other.fitShare()
		}
	}
	d.stores[s.folder.path] = s
	d.claims.Done()
}

func (d *Dir) leave(s *Store) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.retired.add(s.stats())
	delete(d.stores, s.folder.path)
	d.divideMemory()
}

func (d *Dir) divideMemory() {
	d.share.Store(int64(shareOf(d.memory, max(len(d.stores), 1), cap(d.applySlots))))
}

func (d *Dir) destroy(f folder) error {
	if err := d.claim(f); err != nil {
		return err
	}
	defer d.unclaim(f)
	return f.remove()
}

// Close closes the stores that are still open, which must be idle, and unlocks
// the folder.
func (d *Dir) Close() error {
	d.mu.Lock()
	again := d.closed
	d.closed = true
	d.mu.Unlock()
	if again {
		return nil
	}
	d.claims.Wait()
	d.mu.Lock()
	open := slices.Collect(maps.Values(d.stores))
	d.mu.Unlock()
	var err error
	for _, s := range open {
		err = errors.Join(err, s.Close())
	}
	d.blocks.Unref()
	d.files.Unref()
	return errors.Join(err, d.lock.Close())
}
