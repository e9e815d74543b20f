package scratch

import (
	"os"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// unnamedFiles is a file system in memory, except that the content of each of Pebble's tables is in a real file.
// That file is removed as soon as it is open, so the operating system frees it when the process ends.
//
// A temporary folder would be simpler. But it would stay behind, with records in it, whenever the process is killed
// or its output is piped to a program that stops reading.
type unnamedFiles struct {
	vfs.FS
	folder string

	mu       sync.Mutex
	contents map[string]*os.File
}

func newUnnamedFiles(folder string) *unnamedFiles {
	return &unnamedFiles{FS: vfs.NewMem(), folder: folder, contents: map[string]*os.File{}}
}

func (u *unnamedFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasSuffix(name, ".sst") {
		return u.FS.Create(name, category)
	}
	content, err := os.CreateTemp(u.folder, "eosproc-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(content.Name()) // Windows cannot do this yet, so discard tries again.
	u.mu.Lock()
	u.contents[name] = content
	u.mu.Unlock()
	named, err := u.FS.Create(name, category)
	return tableFile{named, content}, err
}

func (u *unnamedFiles) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	named, err := u.FS.Open(name, options...)
	u.mu.Lock()
	defer u.mu.Unlock()
	if content := u.contents[name]; content != nil && err == nil {
		return tableFile{named, content}, nil
	}
	return named, err
}

func (u *unnamedFiles) Remove(name string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.discard(name)
	return u.FS.Remove(name)
}

func (u *unnamedFiles) removeAll() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name := range u.contents {
		u.discard(name)
	}
}

func (u *unnamedFiles) discard(name string) {
	if content := u.contents[name]; content != nil {
		_ = content.Close()
		_ = os.Remove(content.Name())
		delete(u.contents, name)
	}
}

// tableFile leaves closing and syncing to the empty file in memory, as the content need not outlast the process.
type tableFile struct {
	vfs.File
	content *os.File
}

func (f tableFile) Write(p []byte) (int, error)            { return f.content.Write(p) }
func (f tableFile) ReadAt(p []byte, at int64) (int, error) { return f.content.ReadAt(p, at) }

func (f tableFile) Stat() (vfs.FileInfo, error) {
	info, err := f.content.Stat()
	return fileInfo{info}, err
}

type fileInfo struct{ os.FileInfo }

func (fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
