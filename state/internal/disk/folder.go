package disk

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FormatFile is the file in a store's folder that holds its format number.
const FormatFile = "format"

// These are the other names in a store's folder.
const (
	corruptFile  = "corrupt"
	tableFile    = "next.sst"
	pebbleFolder = "pebble"
)

// Folder is a directory with a few small text files.
type Folder struct {
	FS   vfs.FS
	Path string
}

// File returns the path of a name in the folder.
func (f Folder) File(name string) string { return f.FS.PathJoin(f.Path, name) }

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
	draft := f.File(name + ".tmp")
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

// Remove deletes a store. The format file goes first, so that whatever a crash leaves of the rest is
// never trusted.
func (f Folder) Remove() error {
	err := f.FS.Remove(f.File(FormatFile))
	if err == nil {
		err = f.sync()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.FS.RemoveAll(f.Path)
}

// removeLogs deletes Pebble's write-ahead logs, which are always empty. Pebble would flush after
// replaying one, and on a full disk it repeats that flush without pause and never returns from Open.
func (f Folder) removeLogs() error {
	files := Folder{f.FS, f.File(pebbleFolder)}
	names, err := f.FS.List(files.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			err = errors.Join(err, f.FS.Remove(files.File(name)))
		}
	}
	return err
}
