package expression

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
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

// A form is one byte for each number or text of a position, and says what Order does not. It is stored.
const (
	formPlain = 0
	formTime  = 1 // it was an ISO 8601 time
	// A form above formDotted was text such as "1.10", with that many more digits after its point.
	formDotted = 1
	formAsIs   = 0x80 // added to the others

	maxDottedDigits = 4 // before the point; with more it is no version
)

// Position is a record's place under the latest rule.
type Position struct {
	// Order sorts as the positions do, provided that Program.Compare has no doubt about them.
	Order []byte
	// Forms is empty for a position that format 1 stored.
	Forms []byte
}

// Locate evaluates a position.
func (p *Program) Locate(s *Scope) (_ Position, err error) {
	defer p.catch(s, &err)
	s.begin()
	return s.locate(p.root), nil
}

func (s *Scope) locate(n node) Position {
	s.forms = s.forms[:0]
	order := s.appendPositionOf(s.scratch[:0], n)
	s.scratch = append(order, s.forms...)
	both := bytes.Clone(s.scratch)
	return Position{Order: both[:len(order):len(order)], Forms: both[len(order):]}
}

func (s *Scope) appendPositionOf(dst []byte, n node) []byte {
	if len(n.items) > 0 {
		for i := range n.items {
			dst = s.appendField(dst, n.items[i].eval(s), n.items[i].asIs)
		}
		return dst
	}
	d := n.eval(s)
	if d.kind != kindList {
		return s.appendField(dst, d, n.asIs)
	}
	return s.appendFields(dst, d, n.asIs)
}

func (s *Scope) appendFields(dst []byte, list datum, asIs bool) []byte {
	start := len(dst)
	for field := range s.elements(list) {
		dst = s.appendField(dst, field, asIs)
	}
	if len(dst) == start {
		failf("the position is an empty list, which counts as %w", ErrMissing)
	}
	return dst
}

func (s *Scope) appendField(dst []byte, d datum, asIs bool) []byte {
	var form byte
	switch n, isNumber := d.asNumber(plainSyntax); {
	case isNumber:
		dst, form = appendNumberPosition(dst, n), formOfNumber(d)
	case d.kind == kindText:
		dst, form = appendTextPosition(dst, d.text())
	case d.kind == kindList:
		return append(s.appendFields(append(dst, tagList), d, asIs), tagEnd)
	case d.kind == kindNull:
		failf("the position is %w", ErrMissing)
	default:
		failf("a position must be a number, a time, text or a list of them, but is %v", d)
	}
	if asIs {
		form |= formAsIs
	}
	s.forms = append(s.forms, form)
	return dst
}

func formOfNumber(d datum) byte {
	if d.kind != kindText {
		return formPlain
	}
	whole, fraction, _ := strings.Cut(strings.TrimSpace(d.text()), ".")
	if fraction == "" || len(fraction) > maxFixedDigits || len(whole) > maxDottedDigits {
		return formPlain
	}
	return formDotted + byte(len(fraction))
}

func appendTextPosition(dst []byte, s string) (_ []byte, form byte) {
	if millis, ok := parseTime(s); ok {
		return appendNumberPosition(dst, millis), formTime
	}
	if otherDate.MatchString(strings.TrimSpace(s)) {
		failf("%v is a date that cannot be ordered safely: send ISO 8601, such as 2026-01-31T09:30:00Z, or epoch milliseconds", text(s))
	}
	if strings.TrimSpace(s) == "" { // as text it would be newer than every number and time
		failf("the position is blank, which counts as %w", ErrMissing)
	}
	dst = append(append(dst, tagText), strings.ReplaceAll(s, "\x00", "\x00\xFF")...)
	return append(dst, 0, 1), formPlain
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
