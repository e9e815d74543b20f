//go:build unix

package access

import (
	"io/fs"
	"os"
	"syscall"
)

// isPrivate reports that a file is this user's, and closed to all others.
func isPrivate(file fs.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && file.Mode().Perm()&0o077 == 0
}
