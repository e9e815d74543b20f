package expression

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// scanner makes the one pass over a JSON document. It validates it, notes where the wanted paths are, and
// works out a digest that is the same for every spelling of the document (see spelling.go).
//
// It is written by hand because the digest must be free. A stage with an order rule takes one of every
// record, and a second pass, or hooks in a library's decoder, would cost as much as the first.
//
// Each method takes the offset where a value starts and a seed, and returns the offset after the value and
// the seed stirred with it. A list chains its elements through the seed. An object seeds each value with
// its name and adds up the results, so that order is lost. Digests are stored: they must never change.
type scanner struct {
	json     []byte
	spans    []string
	depth    int
	names    []uint64 // digests of the names so far, of each object that is open
	plain    []byte   // room to respell a string or number
	repeated bool     // an object has a name twice, and the digest counts both members
}

const (
	maxDepth = 10_000
	invalid  = -1 // as an offset
)

// Each kind of thing is stirred in with its own constant. They are the first digits of pi.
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

// document scans body, which has no space around it, for the paths below root.
func (c *scanner) document(body string, root *path, spans []string) (digest uint64, ok bool) {
	c.json, c.spans, c.depth, c.names, c.repeated = asBytes(body), spans, 0, c.names[:0], false
	end, h := c.value(0, 0, root)
	c.json = nil // it keeps a whole fetch alive
	return scramble(h), end == len(body)
}

// token skips space, and returns the next byte and its offset. At the end the byte is zero.
func (c *scanner) token(i int) (byte, int) {
	for json := c.json; uint(i) < uint(len(json)); i++ {
		if b := json[i]; b > ' ' || !isSpace(b) {
			return b, i
		}
	}
	return 0, i
}

// value scans any value. at is its place among the paths, or nil.
func (c *scanner) value(i int, h uint64, at *path) (int, uint64) {
	if uint(i) >= uint(len(c.json)) {
		return invalid, 0
	}
	switch c.json[i] {
	case '"':
		return c.text(i, h)
	case '{':
		return c.object(i, h, at)
	case '[':
		return c.list(i, h)
	case 't':
		return c.word(i, h, "true")
	case 'f':
		return c.word(i, h, "false")
	case 'n':
		return c.word(i, h, "null")
	}
	return c.number(i, h)
}

func (c *scanner) word(i int, h uint64, word string) (int, uint64) {
	if !strings.HasPrefix(asString(c.json[i:]), word) {
		return invalid, 0
	}
	return i + len(word), stir(h ^ ofWord ^ uint64(word[0]))
}

func (c *scanner) list(i int, h uint64) (int, uint64) {
	if c.depth++; c.depth > maxDepth {
		return invalid, 0
	}
	h = stir(h ^ ofList)
	b, i := c.token(i + 1)
	for more := b != ']'; more; {
		if i, h = c.value(i, h, nil); i == invalid {
			return invalid, 0
		}
		b, i = c.token(i)
		if more = b == ','; more {
			_, i = c.token(i + 1)
		} else if b != ']' {
			return invalid, 0
		}
	}
	c.depth--
	return i + 1, stir(h ^ ofList ^ ']')
}

func (c *scanner) object(i int, h uint64, at *path) (int, uint64) {
	if c.depth++; c.depth > maxDepth {
		return invalid, 0
	}
	var sum, bitsSeen, bitsSeenTwice uint64 // a name sets one bit, so that most objects need no search for repeats
	first := len(c.names)
	b, i := c.token(i + 1)
	for more := b != '}'; more; {
		if b != '"' {
			return invalid, 0
		}
		name := i
		end, member := c.text(name, ofMember)
		if b, i = c.token(end); b != ':' {
			return invalid, 0
		}
		c.names = append(c.names, member)
		bit := uint64(1) << (member >> 29 & 63)
		bitsSeen, bitsSeenTwice = bitsSeen|bit, bitsSeenTwice|bitsSeen&bit
		_, i = c.token(i + 1)
		if child := at.childByDigest(member); child != nil && unquote(asString(c.json[name:end])) == child.name {
			i, member = c.wanted(i, member, child)
		} else {
			i, member = c.value(i, member, nil)
		}
		sum += scramble(member)
		b, i = c.token(i)
		if more = b == ','; more {
			b, i = c.token(i + 1)
		} else if b != '}' {
			return invalid, 0
		}
	}
	if bitsSeenTwice != 0 {
		c.repeated = c.repeated || hasRepeats(c.names[first:])
	}
	c.depth, c.names = c.depth-1, c.names[:first]
	return i + 1, stir(stir(h^ofObject) ^ sum)
}

// wanted scans a member that is on a path.
func (c *scanner) wanted(start int, h uint64, at *path) (int, uint64) {
	if len(at.children) > 0 {
		at.forgetChildren(c.spans) // of an earlier member with the same name
	}
	end, h := c.value(start, h, at)
	if at.wanted && end != invalid {
		c.spans[at.slot] = asString(c.json[start:end])
	}
	return end, h
}

func hasRepeats(names []uint64) bool {
	slices.Sort(names)
	return len(slices.Compact(names)) < len(names)
}

// text scans a string with no escapes eight bytes at a time, with the result of stirText.
func (c *scanner) text(start int, seed uint64) (int, uint64) {
	json, h := c.json, seed^ofText
	for i := start + 1; i < len(json); i += 8 {
		var w uint64
		if i+8 <= len(json) {
			w = binary.LittleEndian.Uint64(json[i : i+8 : i+8])
		} else {
			var tail [8]byte // its zeros are stops
			copy(tail[:], json[i:])
			w = binary.LittleEndian.Uint64(tail[:])
		}
		stops := stopsIn(w)
		if stops == 0 {
			h = stir(h ^ w)
			continue
		}
		if i += bits.TrailingZeros64(stops) / 8; i < len(json) && json[i] == '"' {
			return i + 1, stir(h ^ w&(stops^(stops-1)))
		}
		break
	}
	var end int
	c.plain, end = appendUnquoted(c.plain[:0], json, start)
	return end, stirText(seed^ofText, c.plain)
}

func skipDigits(json []byte, i int) int {
	for uint(i) < uint(len(json)) && json[i]-'0' <= 9 {
		i++
	}
	return i
}

// number stirs in a number's one spelling, which for nearly all is how it starts.
func (c *scanner) number(start int, h uint64) (int, uint64) {
	json, whole := c.json, start
	if json[start] == '-' {
		whole++
	}
	end := skipDigits(json, whole)
	if end == whole || json[whole] == '0' && end > whole+1 {
		return invalid, 0
	}
	spelled := json[start:end]
	if end < len(json) && json[end] == '.' {
		point := end
		if end = skipDigits(json, point+1); end == point+1 {
			return invalid, 0
		}
		last := end - 1
		for json[last] == '0' {
			last--
		}
		if last > point {
			spelled = json[start : last+1]
		}
	}
	hasExponent := end < len(json) && json[end]|0x20 == 'e'
	if hasExponent {
		digits := end + 1
		if digits < len(json) && (json[digits] == '+' || json[digits] == '-') {
			digits++
		}
		if end = skipDigits(json, digits); end == digits {
			return invalid, 0
		}
	}
	if hasExponent || len(spelled) > maxPadding || string(spelled) == "-0" {
		c.plain = appendRespelledNumber(c.plain[:0], asString(json[start:end]))
		spelled = c.plain
	}
	return end, stirText(h^ofNumber, spelled)
}
