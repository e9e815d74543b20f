package expression

import (
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

type kind uint8

const (
	kindNull kind = iota
	kindBool
	kindNumber
	kindText
	kindList
	kindObject
)

// datum is the result of an expression or of a part of one. The zero datum is the null of something
// absent; a null that was written is explicitNull.
//
// What comes from JSON stays in its JSON spelling until an operator needs more, so a copy is exact
// and costs nothing. Lists and objects are always JSON. A datum fits in registers: keep it that small.
type datum struct {
	form
	n int64  // a boolean, or the coefficient of a number that is not JSON
	s string // JSON, or else plain text
}

type form struct {
	kind   kind
	isJSON bool
	scale  uint8 // digits of n after the point
}

var explicitNull = datum{form: form{isJSON: true}, s: "null"}

func (d datum) absent() bool { return d.kind == kindNull && !d.isJSON }

// fromJSON wraps one valid JSON value with no space around it. Nothing at all is absent.
func fromJSON(json string) datum {
	if json == "" {
		return datum{}
	}
	k := kindNumber
	switch json[0] {
	case 'n':
		return explicitNull
	case 't', 'f':
		return boolean(json[0] == 't')
	case '"':
		k = kindText
	case '[':
		k = kindList
	case '{':
		k = kindObject
	}
	return datum{form: form{kind: k, isJSON: true}, s: json}
}

func boolean(b bool) datum {
	if b {
		return datum{form: form{kind: kindBool}, n: 1}
	}
	return datum{form: form{kind: kindBool}}
}

func integer[N int | int32 | int64](n N) datum {
	return datum{form: form{kind: kindNumber}, n: int64(n)}
}

func text(s string) datum { return datum{form: form{kind: kindText}, s: s} }

func textOrNull(b []byte) datum {
	if b == nil {
		return datum{}
	}
	return text(asString(b))
}

// truth is d as a condition.
func (d datum) truth() bool {
	if d.kind > kindBool {
		return d.quotedTruth()
	}
	return d.n != 0
}

func (d datum) quotedTruth() bool {
	value, ok := d.asBool()
	if !ok {
		failWanting("true or false", d)
	}
	return value
}

// asBool reads a boolean, or text that spells one in any case.
func (d datum) asBool() (value, ok bool) {
	if d.kind != kindText {
		return d.n != 0, d.kind == kindBool
	}
	word := strings.TrimSpace(d.text())
	value = strings.EqualFold(word, "true")
	return value, value || strings.EqualFold(word, "false")
}

// text is text as it is, and anything else as compact JSON.
func (d datum) text() string {
	switch {
	case d.kind == kindText && d.isJSON:
		return unquote(d.s)
	case d.kind == kindText, d.kind == kindNumber && d.isJSON:
		return d.s
	}
	return asString(d.appendJSON(nil))
}

// scalarText is d as an operand that must be text. A number counts as its digits, quoted or not.
func (d datum) scalarText() string {
	if d.kind != kindText && d.kind != kindNumber {
		failWanting("text", d)
	}
	return d.text()
}

// String shows d in an error: short, and with no control characters.
func (d datum) String() string {
	shown := shorten(d.text(), 40)
	switch d.kind {
	case kindText:
		return strconv.Quote(shown)
	case kindList:
		return "the list " + printable(shown)
	case kindObject:
		return "the object " + printable(shown)
	default:
		return shown
	}
}

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "..."
}

// printable escapes whatever could break a line or steer a terminal.
func printable(s string) string {
	var out []byte
	for _, r := range s {
		if strconv.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		quoted := strconv.QuoteRune(r)
		out = append(out, quoted[1:len(quoted)-1]...)
	}
	return string(out)
}

// asString and asBytes share memory with their argument, which nobody may modify afterwards.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func asBytes(s string) []byte {
	if s == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(s), len(s))
}

// offsetIn is where part, a substring of whole, starts.
func offsetIn(whole, part string) int {
	return int(uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(whole))))
}
