package expression

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Positions are stored, so this format must never change. Each field starts with a tag, and no field
// is a prefix of another, so a list is its fields one after the other.
//
//	number  0.DIGITS × 10^E: the tag, E+0x8000 in two bytes, DIGITS with no trailing zero, 0x00;
//	        for a negative number the bytes after the tag are inverted
//	text    the tag, the bytes with each 0x00 as 0x00 0xFF, then 0x00 0x01
//	a list inside a list: the tag, its fields, 0x00
const (
	tagNegative = 0x10
	tagZero     = 0x11
	tagPositive = 0x12
	tagText     = 0x20
	tagList     = 0x30
)

func (s *Scope) appendPositionOf(dst []byte, n node) []byte {
	if len(n.items) > 0 {
		for i := range n.items {
			dst = s.appendField(dst, n.items[i].eval(s))
		}
		return dst
	}
	d := n.eval(s)
	if d.kind != kindList {
		return s.appendField(dst, d)
	}
	return s.appendFields(dst, d)
}

func (s *Scope) appendFields(dst []byte, list datum) []byte {
	start := len(dst)
	for field := range s.elements(list) {
		dst = s.appendField(dst, field)
	}
	if len(dst) == start {
		failf("the position is an empty list, which counts as %w", ErrMissing)
	}
	return dst
}

func (s *Scope) appendField(dst []byte, d datum) []byte {
	if n, ok := d.asNumber(plainSyntax); ok {
		return appendNumberPosition(dst, n)
	}
	switch d.kind {
	case kindText:
		return appendTextPosition(dst, d.text())
	case kindList:
		return append(s.appendFields(append(dst, tagList), d), 0)
	case kindNull:
		failf("the position is %w", ErrMissing)
	default:
		failf("a position must be a number, a time, text or a list of them, but is %v", d)
	}
	return nil
}

func appendTextPosition(dst []byte, s string) []byte {
	if millis, ok := parseTime(s); ok {
		return appendNumberPosition(dst, millis)
	}
	if otherDate.MatchString(strings.TrimSpace(s)) {
		failf("%v is a date that cannot be ordered safely: send ISO 8601, such as 2026-01-31T09:30:00Z, or epoch milliseconds", text(s))
	}
	if strings.TrimSpace(s) == "" { // as text it would be newer than every number and time
		failf("the position is blank, which counts as %w", ErrMissing)
	}
	dst = append(append(dst, tagText), strings.ReplaceAll(s, "\x00", "\x00\xFF")...)
	return append(dst, 0, 1)
}

func appendNumberPosition(dst []byte, n datum) []byte {
	var buffer [20]byte
	digits, exponent, negative := strconv.AppendUint(buffer[:0], magnitude(n.n), 10), -int(n.scale), n.n < 0
	if n.isJSON {
		x := n.decimal()
		digits, exponent, negative = []byte(x.Coeff.String()), int(x.Exponent), x.Negative
	}
	if digits[0] == '0' {
		return append(dst, tagZero)
	}
	exponent += len(digits)
	for digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint16(append(dst, tagPositive), uint16(exponent+0x8000))
	dst = append(append(dst, digits...), 0)
	if negative {
		dst[start] = tagNegative
		for i := start + 1; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// Comparable reports whether two positions have the same kind of field in each place. Text and a number
// or time have an order only by accident: one "N/A" would make every later time stale.
func Comparable(a, b []byte) bool {
	for len(a) > 0 && len(b) > 0 && a[0] != 0 && b[0] != 0 {
		if a[0]&kindBits != b[0]&kindBits {
			return false
		}
		a, b = afterField(a), afterField(b)
	}
	return true
}

const kindBits = 0xF0 // of a tag

// afterField skips a number or text, or enters a list.
func afterField(position []byte) (rest []byte) {
	digits := position[min(3, len(position)):]
	switch position[0] {
	case tagText:
		_, rest, _ = bytes.Cut(position, []byte{0, 1})
	case tagPositive:
		_, rest, _ = bytes.Cut(digits, []byte{0})
	case tagNegative:
		_, rest, _ = bytes.Cut(digits, []byte{0xFF})
	default:
		rest = position[1:]
	}
	return rest
}

var (
	timeSyntax = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d|\d{4}/\d\d/\d\d|\d{8})` +
		`(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?` +
		` ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-]\d\d)(?::?(\d\d))?(?:\[[\w/+-]+\]| [A-Z]{3,5})?|Z\[[\w/+-]+\])?)?$`)
	timeShape = regexp.MustCompile(`^\d{4}[-/]\d\d?[-/]\d\d?([Tt ]\d\d?:|$)`)
	// otherDate is day or month first, or has a month's name. As text it does not sort by time.
	otherDate = regexp.MustCompile(`(?i)^(\d\d?[-/.]\d\d?[-/.](19|20)\d\d|\d\d?/\d\d?/\d\d|` +
		`((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(\d\d?[- ]` + month + `[- ,]+\d\d+|` + month + ` +\d\d?,? +\d\d+))([ T,:]|$)`)
)

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`

// parseTime reads ISO 8601 as epoch milliseconds, with a fraction for what is finer. Text that is
// shaped like a time and is none is an error: compared as text, it would outrank every real time.
func parseTime(s string) (millis datum, ok bool) {
	s = strings.TrimSpace(s)
	if len(s) < len("2006-1-2") || s[0]-'0' > 9 {
		return datum{}, false
	}
	t, ok := parseCommonTime(s)
	if !ok {
		t, ok = parseCommonTime(toRFC3339(s))
	}
	if !ok {
		if timeShape.MatchString(s) {
			failf("%v is not a valid ISO 8601 time such as 2026-01-31T09:30:00Z", text(s))
		}
		return datum{}, false
	}
	millis = integer(t.UnixMilli())
	if nanos := t.Nanosecond() % 1e6; nanos != 0 {
		millis = add(millis, fixed(int64(nanos), 6))
	}
	return millis, true
}

func parseCommonTime(s string) (time.Time, bool) {
	layout := time.RFC3339
	switch {
	case len(s) < len(time.DateTime):
		return time.Time{}, false
	case s[len(time.DateOnly)] == ' ':
		layout = time.DateTime
	case !strings.ContainsAny(s[len(time.DateTime):], "Z+-"):
		layout = "2006-01-02T15:04:05"
	}
	t, err := time.Parse(layout, s)
	return t, err == nil
}

// toRFC3339 respells a time, or returns "".
func toRFC3339(s string) string {
	m := timeSyntax.FindStringSubmatch(s)
	if m == nil {
		return ""
	}
	date, zone := strings.ReplaceAll(strings.ReplaceAll(m[1], "-", ""), "/", ""), cmp.Or(m[6], "+00")
	m = mapSlice(m, func(part string) string { return cmp.Or(part, "00") })
	return date[:4] + "-" + date[4:6] + "-" + date[6:] + "T" + m[2] + ":" + m[3] + ":" + m[4] + "." + m[5] + zone + ":" + m[7]
}
