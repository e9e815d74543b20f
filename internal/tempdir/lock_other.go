//go:build !(linux || darwin || freebsd)

package tempdir

// lock cannot hold a folder on this system, so none is ever taken for abandoned.
func lock(string) (unlock func(), locked bool) { return func() {}, false }
