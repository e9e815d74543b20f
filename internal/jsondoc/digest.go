package jsondoc

import (
	"encoding/binary"
	"math/bits"
)

// A digest is a 64-bit hash that is the same for every spelling of a document (see spelling.go). A list chains
// its elements through the seed. An object seeds each value with its name and adds up the results, so that it
// does not matter how the members are listed. Digests are stored, so they must never change.
//
// Each kind of value is stirred in with its own constant. The constants are the first digits of pi.
const (
	stirFactor = 0x243f6a8885a308d3
	ofText     = 0x13198a2e03707344
	ofNumber   = 0xa4093822299f31d0
	ofWord     = 0x082efa98ec4e6c89
	ofList     = 0x452821e638d01377
	ofObject   = 0xbe5466cf34e90c6c
	ofMember   = 0xc0ac29b7c97c50dd
)

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func stir(x uint64) uint64 { return fold(x, stirFactor) }

// scramble is not linear, as stir nearly is. A sum of stirred members would not tell {a:1, b:2} from {a:2, b:1}.
func scramble(x uint64) uint64 { return fold(x, bits.RotateLeft64(x, 32)^ofMember) }

// stirText stirs in eight bytes at a time, and then the rest with a closing quote.
func stirText(h uint64, s []byte) uint64 {
	for ; len(s) >= 8; s = s[8:] {
		h = stir(h ^ binary.LittleEndian.Uint64(s))
	}
	last := uint64('"')
	for i := len(s) - 1; i >= 0; i-- {
		last = last<<8 | uint64(s[i])
	}
	return stir(h ^ last)
}
