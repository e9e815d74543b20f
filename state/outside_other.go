//go:build !cgo

package state

// OutsideGo returns the part of the stores' budget that Go's runtime does not know of. Without cgo there is none.
func OutsideGo(int64) int64 { return 0 }
