package jsondoc

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// scanner makes the one pass over a JSON document. It validates it, notes where the wanted paths are, and
// works out the digest that digest.go describes.
//
// It is written by hand because the digest must be free. A stage with an order rule takes one of every
// record, and a second pass, or hooks in a library's decoder, would cost as much as the first.
//
// Each method takes the offset where a value starts and a seed. It returns the offset after the value, or
// invalid, and the seed stirred with the value.
type scanner struct {
	json  []byte
	spans []string
	depth int
	// names holds the digests of the names so far, for each object that is open.
	names []uint64
	// plain is room to respell a string or a number.
	plain []byte
	// repeated is set if an object has a name twice. The digest then counts both members, which is wrong.
	repeated bool
}

const (
	maxDepth = 10_000
	// invalid is the offset that reports a syntax error. No later step takes it for a token.
	invalid = -1
)

// document scans body, which has no space around it, for the paths below root.
func (c *scanner) document(body string, root *path, spans []string) (digest uint64, ok bool) {
	c.json, c.spans, c.depth, c.names, c.repeated = nocopy.Bytes(body), spans, 0, c.names[:0], false
	end, h := c.value(0, 0, root)
	c.json = nil // It would keep a whole fetch alive.
	return scramble(h), end == len(body)
}

// token skips space, and returns the next byte and its offset. At the end the byte is zero.
func (c *scanner) token(i int) (byte, int) {
	for json := c.json; uint(i) < uint(len(json)); i++ {
		if b := json[i]; b > ' ' || !IsSpace(b) {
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
	if !strings.HasPrefix(nocopy.String(c.json[i:]), word) {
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
	// Each name sets one bit of 64, so that most objects need no search for a repeated name.
	var sum, bitsSeen, bitsSeenTwice uint64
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
		if child := at.childByDigest(member); child != nil && Unquote(nocopy.String(c.json[name:end])) == child.name {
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
		at.forgetChildren(c.spans) // An earlier member may have had the same name.
	}
	end, h := c.value(start, h, at)
	if at.wanted() && end != invalid {
		c.spans[at.slot] = nocopy.String(c.json[start:end])
	}
	return end, h
}

func hasRepeats(names []uint64) bool {
	slices.Sort(names)
	return len(slices.Compact(names)) < len(names)
}

// text scans a string with no escapes eight bytes at a time, and gives what stirText would. A string with
// escapes is decoded first.
func (c *scanner) text(start int, seed uint64) (int, uint64) {
	json, h := c.json, seed^ofText
	for i := start + 1; i < len(json); i += 8 {
		var w uint64
		if i+8 <= len(json) {
			w = binary.LittleEndian.Uint64(json[i : i+8 : i+8])
		} else {
			var tail [8]byte // Its zeros end the string as control characters would.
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

// number stirs in a number's one spelling. For nearly all numbers that is their own text, less the zeros at
// the end of the fraction, so nothing is copied.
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
		c.plain = appendRespelledNumber(c.plain[:0], nocopy.String(json[start:end]))
		spelled = c.plain
	}
	return end, stirText(h^ofNumber, spelled)
}
