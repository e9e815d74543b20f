// Package position encodes and compares the positions of the `latest` order rule. A position is a number, a
// time, text or a list of them. It is stored as bytes that sort as the positions do.
//
// Start with the format, in format.go. A failure travels as in package datum.
package position

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// Positions are stored, so this format must never change. Each field starts with a tag, and no field
// is a prefix of another, so a list is its fields one after the other.
//
//	number  0.DIGITS × 10^E: the tag, E+0x8000 in two bytes, DIGITS with no trailing zero, 0x00;
//	        for a negative number the bytes after the tag are inverted
//	text    the tag, the bytes with each 0x00 as 0x00 0xFF, then 0x00 0x01
//	a list inside a list: the tag, its fields, 0x00
const (
	tagEnd      = 0x00
	tagNegative = 0x10
	tagZero     = 0x11
	tagPositive = 0x12
	tagText     = 0x20
	tagList     = 0x30
)

// A form is one byte for each number or text of a position. It says how the record spelled that field, which
// Order does not tell. Forms are stored too.
const (
	formPlain = 0
	// formTime marks a number that was an ISO 8601 time.
	formTime = 1
	// A form above formDotted marks text such as "1.10". It is above by the number of digits after the point.
	formDotted = 1
	// formAsIs is added to the others where the expression's author vouches for how the field sorts.
	formAsIs = 0x80

	// maxDottedDigits is the most digits before the point of something that may be a version.
	maxDottedDigits = 4
)

// Position is a record's place under the latest rule.
type Position struct {
	// Order sorts as the positions do, provided that Compare has no doubt about them.
	Order []byte
	// Forms is empty for a position that format 1 stored.
	Forms []byte
}

// Writer builds one position after another, and reuses its memory. The zero Writer is ready for use.
type Writer struct{ order, forms []byte }

// Reset begins a position.
func (w *Writer) Reset() { w.order, w.forms = w.order[:0], w.forms[:0] }

// Position returns a copy of what was added.
func (w *Writer) Position() Position {
	both, n := slices.Concat(w.order, w.forms), len(w.order)
	return Position{Order: both[:n:n], Forms: both[n:]}
}

// AddElements adds each element of a list as a field.
func (w *Writer) AddElements(m *datum.Meter, list datum.Value, asIs bool) {
	start := len(w.order)
	for element := range m.Elements(list) {
		w.Add(m, element, asIs)
	}
	if len(w.order) == start {
		datum.Failf("the position is an empty list, which counts as %w", datum.ErrMissing)
	}
}

// Add adds one field, which may itself be a list.
func (w *Writer) Add(m *datum.Meter, d datum.Value, asIs bool) {
	var form byte
	switch n, isNumber := d.AsPlainNumber(); {
	case isNumber:
		w.order, form = appendNumber(w.order, n), formOfNumber(d)
	case d.Kind == datum.KindText:
		w.order, form = appendText(w.order, d.Text())
	case d.Kind == datum.KindList:
		w.order = append(w.order, tagList)
		w.AddElements(m, d, asIs)
		w.order = append(w.order, tagEnd)
		return
	case d.Kind == datum.KindNull:
		datum.Failf("the position is %w", datum.ErrMissing)
	default:
		datum.Failf("a position must be a number, a time, text or a list of them, but is %v", d)
	}
	if asIs {
		form |= formAsIs
	}
	w.forms = append(w.forms, form)
}

func formOfNumber(d datum.Value) byte {
	if d.Kind != datum.KindText {
		return formPlain
	}
	whole, fraction, _ := strings.Cut(strings.TrimSpace(d.Text()), ".")
	if fraction == "" || len(fraction) > datum.MaxFixedDigits || len(whole) > maxDottedDigits {
		return formPlain
	}
	return formDotted + byte(len(fraction))
}

func appendText(dst []byte, s string) (_ []byte, form byte) {
	if millis, ok := datum.ParseTime(s); ok {
		return appendNumber(dst, millis), formTime
	}
	if otherDate.MatchString(strings.TrimSpace(s)) {
		datum.Failf("%v is a date that cannot be ordered safely: send ISO 8601, such as 2026-01-31T09:30:00Z, or epoch milliseconds", datum.Text(s))
	}
	if strings.TrimSpace(s) == "" { // As text it would be newer than every number and time.
		datum.Failf("the position is blank, which counts as %w", datum.ErrMissing)
	}
	dst = append(append(dst, tagText), strings.ReplaceAll(s, "\x00", "\x00\xFF")...)
	return append(dst, 0, 1), formPlain
}

func appendNumber(dst []byte, n datum.Value) []byte {
	var buffer [20]byte
	digits, exponent, negative := n.Digits(buffer[:])
	if len(digits) == 0 {
		return append(dst, tagZero)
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

// otherDate matches a date with the day or month first, or with a month's name. As text it does not sort by time.
var otherDate = regexp.MustCompile(`(?i)^(\d\d?[-/.]\d\d?[-/.](19|20)\d\d|\d\d?/\d\d?/\d\d|` +
	`((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(\d\d?[- ]` + month + `[- ,]+\d\d+|` + month + ` +\d\d?,? +\d\d+))([ T,:]|$)`)

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
