// Package crashfs gives tests a disk in memory that can be crashed while it is in use.
package crashfs

import (
	"io"
	"math/rand/v2"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FS is Pebble's crashable filesystem, with a lock that keeps a crash out of Link and Lock. Each of those
// takes one of Pebble's read locks twice, and a crash between the two would deadlock.
type FS struct {
	*vfs.MemFS
	mu sync.Mutex
}

// New returns an empty disk.
func New() *FS { return &FS{MemFS: vfs.NewCrashableMem()} }

// Crash returns what a crash would leave now: all that was synced, and a random percentage of the rest.
func (f *FS) Crash(unsynced int, random *rand.Rand) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &FS{MemFS: f.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsynced, RNG: random})}
}

// Link implements vfs.FS.
func (f *FS) Link(from, to string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.MemFS.Link(from, to)
}

// Lock implements vfs.FS.
func (f *FS) Lock(name string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.MemFS.Lock(name)
}
