package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The names in a store's folder.
const (
	formatFile   = "format"
	corruptFile  = "corrupt"
	tableFile    = "next.sst"
	pebbleFolder = "pebble"
)

// folder is a directory with a few small text files.
type folder struct {
	fs   vfs.FS
	path string
}

func (f folder) file(name string) string { return f.fs.PathJoin(f.path, name) }

// create makes the folder and its parents, so that they outlast a power cut.
func (f folder) create() error {
	if _, err := f.fs.Stat(f.path); err == nil {
		return nil
	}
	parent := folder{f.fs, f.fs.PathDir(f.path)}
	if parent.path == f.path {
		return nil
	}
	if err := parent.create(); err != nil {
		return err
	}
	if err := f.fs.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	return parent.sync()
}

func (f folder) sync() error {
	dir, err := f.fs.OpenDir(f.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// read returns a file's text without the space around it, "" if it is missing.
func (f folder) read(name string) (string, error) {
	file, err := f.fs.Open(f.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, 200))
	return strings.Trim(string(text), " \t\r\n\ufeff"), errors.Join(err, file.Close())
}

// write replaces a file with one line, all or nothing.
func (f folder) write(name, line string) error {
	draft := f.file(name + ".tmp")
	file, err := f.fs.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write([]byte(line + "\n"))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.fs.Rename(draft, f.file(name)); err != nil {
		return err
	}
	return f.sync()
}

func (f folder) markCorrupt() error {
	return f.write(corruptFile, "This store will be rebuilt from its changelog.")
}

// inspect returns why a store's folder is not worth opening, or "".
func (f folder) inspect() (reason string, err error) {
	text, err := f.read(formatFile)
	if err != nil || text == "" {
		return reasonMissing, err
	}
	format, notNumber := strconv.Atoi(text)
	if notNumber == nil && format > storeFormat {
		return "", fmt.Errorf("%w (%d; this release reads %d): upgrade eosproc, or delete that folder to rebuild it from the changelog",
			ErrNewerFormat, format, storeFormat)
	}
	mark, err := f.read(corruptFile)
	if mark != "" || format != storeFormat {
		return reasonCorrupt, err
	}
	return "", err
}

// remove deletes a store. The format file goes first, so that what a crash
// leaves of the rest is never trusted.
func (f folder) remove() error {
	err := f.fs.Remove(f.file(formatFile))
	if err == nil {
		err = f.sync()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.fs.RemoveAll(f.path)
}

// removeLogs deletes Pebble's write-ahead logs, which are always empty. To
// replay one Pebble would flush, and on a full disk it repeats that flush
// without pause and never returns from Open.
func (f folder) removeLogs() error {
	files := folder{f.fs, f.file(pebbleFolder)}
	names, err := f.fs.List(files.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			err = errors.Join(err, f.fs.Remove(files.file(name)))
		}
	}
	return err
}
