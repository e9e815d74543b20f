package disk

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// FormatFile is the file in a store's folder that holds its format number.
	FormatFile = "format"
	// UnusedFile is the file that says since when a store has been closed.
	UnusedFile = "unused"
)

// These are the other names in a store's folder.
const (
	corruptFile  = "corrupt"
	tableFile    = "next.sst"
	pebbleFolder = "pebble"
	draftSuffix  = ".tmp"
)

// Folder is a directory with a few small text files.
type Folder struct {
	FS   vfs.FS
	Path string
}

// File returns the path of a name in the folder.
func (f Folder) File(name string) string { return f.FS.PathJoin(f.Path, name) }

// Sub returns a folder within f.
func (f Folder) Sub(name string) Folder { return Folder{f.FS, f.File(name)} }

// List returns the names in the folder. It has none if it is missing, or is a file.
func (f Folder) List() ([]string, error) {
	info, err := f.FS.Stat(f.Path)
	if err != nil || !info.IsDir() {
		return nil, unlessMissing(err)
	}
	return f.FS.List(f.Path)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// HoldsOnlyAStore reports that the folder is not empty, and that each name in it is one that a store has.
func (f Folder) HoldsOnlyAStore() (bool, error) {
	names, err := f.List()
	own := []string{FormatFile, UnusedFile, corruptFile, tableFile, pebbleFolder}
	isForeign := func(name string) bool { return !slices.Contains(own, strings.TrimSuffix(name, draftSuffix)) }
	return len(names) > 0 && !slices.ContainsFunc(names, isForeign), err
}

// Create makes the folder and its parents, so that they outlast a power cut.
func (f Folder) Create() error {
	if _, err := f.FS.Stat(f.Path); err == nil {
		return nil
	}
	parent := Folder{f.FS, f.FS.PathDir(f.Path)}
	if parent.Path == f.Path {
		return nil
	}
	if err := parent.Create(); err != nil {
		return err
	}
	if err := f.FS.MkdirAll(f.Path, 0o700); err != nil {
		return err
	}
	return parent.sync()
}

func (f Folder) sync() error {
	dir, err := f.FS.OpenDir(f.Path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Read returns a file's text without the space around it, or "" if the file is missing.
func (f Folder) Read(name string) (string, error) {
	file, err := f.FS.Open(f.File(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, 200))
	return strings.Trim(string(text), " \t\r\n\ufeff"), errors.Join(err, file.Close())
}

// Write replaces a file with one line, all or nothing.
func (f Folder) Write(name, line string) error {
	draft := f.File(name + draftSuffix)
	file, err := f.FS.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write([]byte(line + "\n"))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.FS.Rename(draft, f.File(name)); err != nil {
		return err
	}
	return f.sync()
}

func (f Folder) markCorrupt() error {
	return f.Write(corruptFile, "This store will be rebuilt from its changelog.")
}

// MarkedCorrupt reports whether damage was found in the store.
func (f Folder) MarkedCorrupt() (bool, error) {
	mark, err := f.Read(corruptFile)
	return mark != "", err
}

// Delete removes a file for good, if it exists.
func (f Folder) Delete(name string) error {
	if err := f.FS.Remove(f.File(name)); err != nil {
		return unlessMissing(err)
	}
	return unlessMissing(f.sync())
}

// Remove deletes a store. The format file goes first, so that whatever a crash leaves of the rest is
// never trusted.
func (f Folder) Remove() error {
	if err := f.Delete(FormatFile); err != nil {
		return err
	}
	return f.FS.RemoveAll(f.Path)
}

// removeLogs deletes Pebble's write-ahead logs, which are always empty. Pebble would flush after
// replaying one, and on a full disk it repeats that flush without pause and never returns from Open.
func (f Folder) removeLogs() error {
	files := f.Sub(pebbleFolder)
	names, err := files.List()
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			err = errors.Join(err, f.FS.Remove(files.File(name)))
		}
	}
	return err
}
