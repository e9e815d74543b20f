// Package nocopy converts between bytes and strings that share their memory. A record's bytes are never
// modified, so reading them as a string is safe, and saves a copy for each field of each record.
package nocopy

import "unsafe"

// String returns b as a string. Nobody may modify b while that is in use.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as bytes, which nobody may modify. They are never nil, as that would mean null in Kafka.
func Bytes(s string) []byte {
	if s == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(s), len(s))
}

// Offset returns where part starts in the memory of whole. It lies outside whole if part does.
func Offset(whole, part string) int {
	return int(uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole))))
}
