//go:build linux || darwin || freebsd

package tempdir

import (
	"os"
	"syscall"
)

// lock holds a folder until unlock is called, or the process ends. unlock may be called also if it failed.
func lock(path string) (unlock func(), locked bool) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return func() {}, false
	}
	return func() { folder.Close() }, syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}
