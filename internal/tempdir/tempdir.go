// Package tempdir makes temporary folders that do not pile up when their processes are killed. A process holds a
// lock on its folder, and whoever makes the next one removes those that nobody holds. It is all in tempdir.go.
package tempdir

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	prefix = "eosproc-temporary-"
	// lockTime is far longer than a process takes to lock a folder that it has just made.
	lockTime = time.Minute
)

// Make returns a new private folder, and the function that removes it. An empty parent means the system's.
func Make(parent string) (path string, remove func(), err error) {
	parent = cmp.Or(parent, os.TempDir())
	removeAbandoned(parent)
	if path, err = os.MkdirTemp(parent, prefix); err != nil {
		return "", nil, err
	}
	unlock, _ := lock(path) // Where this fails, nobody else can lock the folder either.
	return path, func() {
		_ = os.RemoveAll(path)
		unlock()
	}, nil
}

// removeAbandoned does what it can. Another user's folder does not open, and a link is no folder.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > lockTime {
			removeUnlessHeld(filepath.Join(parent, entry.Name()))
		}
	}
}

func removeUnlessHeld(path string) {
	unlock, locked := lock(path)
	defer unlock()
	if locked {
		_ = os.RemoveAll(path)
	}
}
