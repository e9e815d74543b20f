//go:build linux || darwin || freebsd

package tempdir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	parent, old := t.TempDir(), time.Now().Add(-time.Hour)
	held, remove, err := Make(parent)
	abandoned, fresh, foreign := filepath.Join(parent, prefix+"1"), filepath.Join(parent, prefix+"2"), filepath.Join(parent, "eosproc-notes")
	for _, path := range []string{filepath.Join(abandoned, "part"), fresh, foreign} {
		err = errors.Join(err, os.MkdirAll(path, 0o700))
	}
	for _, path := range []string{held, abandoned, foreign} {
		err = errors.Join(err, os.Chtimes(path, old, old))
	}
	next, removeNext, nextErr := Make(parent)
	if err := errors.Join(err, nextErr); err != nil {
		t.Fatal(err)
	}
	defer remove()
	removeNext()
	for path, stays := range map[string]bool{held: true, fresh: true, foreign: true, abandoned: false, next: false} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s: %v; should it stay: %v", path, err, stays)
		}
	}
}
