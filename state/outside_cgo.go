//go:build cgo

package state

// OutsideGo returns the part of the stores' budget that Go's runtime does not know of. With cgo, Pebble takes its
// blocks from C's allocator.
func OutsideGo(memory int64) int64 { return blockCacheBytes(memory) }
