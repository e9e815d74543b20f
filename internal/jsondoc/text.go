package jsondoc

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// AppendQuoted appends s as a JSON string. Bytes that are not UTF-8 stay as they are.
func AppendQuoted(dst []byte, s string) []byte {
	for _, c := range nocopy.Bytes(s) {
		if c < ' ' || c == '"' || c == '\\' {
			w := jx.Writer{Buf: dst} // It allocates, so only text with escapes pays for it.
			w.Str(s)
			return w.Buf
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// Unquote decodes a valid JSON string, and never gives two different strings the same text.
func Unquote(quoted string) string {
	inner := quoted[1 : len(quoted)-1]
	if strings.IndexByte(inner, '\\') < 0 {
		return inner
	}
	plain, _ := appendUnquoted(make([]byte, 0, len(quoted)+8), nocopy.Bytes(quoted), 0)
	return nocopy.String(plain)
}

// stopsIn looks at eight bytes of a string. The lowest bit of its result is the top bit of the first that
// is a control character, a quote or a backslash.
func stopsIn(w uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((w ^ ones*0x02 - ones*0x21) | (w ^ ones*'\\' - ones)) &^ w & tops
}

// unescaped gives the byte that a backslash and a letter stand for, or zero.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnquoted checks and decodes the string whose quote is at start. It returns the offset after it, or invalid.
func appendUnquoted(dst, json []byte, start int) (_ []byte, end int) {
	for i := start + 1; i < len(json); {
		if i+8 <= len(json) { // Copy eight bytes, and keep those that are plain.
			w := binary.LittleEndian.Uint64(json[i:])
			plain := bits.TrailingZeros64(stopsIn(w)) / 8
			dst = binary.LittleEndian.AppendUint64(dst, w)
			if dst, i = dst[:len(dst)-8+plain], i+plain; plain == 8 {
				continue
			}
		}
		switch c := json[i]; {
		case c == '"':
			return dst, i + 1
		case c < ' ':
			return dst, invalid
		case c != '\\':
			dst, i = append(dst, c), i+1
		case i+1 < len(json) && unescaped[json[i+1]] != 0:
			dst, i = append(dst, unescaped[json[i+1]]), i+2
		default:
			var length int
			if dst, length = appendCodePoint(dst, json[i:]); length == 0 {
				return dst, invalid
			}
			i += length
		}
	}
	return dst, invalid
}

// appendCodePoint decodes one \u escape or a pair of them, and returns its length, or zero. Half of a pair
// gets its own three bytes (WTF-8), where a library's decoder would turn every one of them into U+FFFD.
func appendCodePoint(dst, json []byte) (_ []byte, length int) {
	r := codeUnit(json)
	switch {
	case r < 0:
		return dst, 0
	case !utf16.IsSurrogate(r):
		return utf8.AppendRune(dst, r), codeUnitBytes
	}
	if pair := utf16.DecodeRune(r, codeUnit(json[codeUnitBytes:])); pair != utf8.RuneError {
		return utf8.AppendRune(dst, pair), 2 * codeUnitBytes
	}
	return append(dst, 0xED, 0x80|byte(r>>6&0x3F), 0x80|byte(r&0x3F)), codeUnitBytes
}

const codeUnitBytes = len(`\u0000`)

// codeUnit reads the escape that json starts with, or returns -1.
func codeUnit(json []byte) rune {
	if len(json) < codeUnitBytes || !bytes.HasPrefix(json, []byte(`\u`)) {
		return -1
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], json[2:codeUnitBytes]); err != nil {
		return -1
	}
	return rune(binary.BigEndian.Uint16(unit[:]))
}
