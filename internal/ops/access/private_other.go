//go:build !unix

package access

import "io/fs"

// isPrivate has no mode bits to judge by. On Windows a file takes the rights of the user's profile folder.
func isPrivate(fs.FileInfo) bool { return true }
