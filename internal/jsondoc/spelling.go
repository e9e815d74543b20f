package jsondoc

import (
	"slices"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// Producers spell one JSON value in many ways. Keys, ids and digests are made from its one spelling, so that
// 1.0 and 1 name the same key. That spelling is stored, so it must never change.
//
//	number  no exponent, no zeros that add nothing, no sign on zero: 100, 1.5, 0.001, 0. One that
//	        would need more than maxPadding zeros is its digits and an exponent: 15e60
//	text    only quotes, backslashes and control characters are escaped
//	object  no spaces; members sorted by their names' bytes; of two with one name, the last
const maxPadding = 40

// IsPlainInteger reports whether a JSON number is short and only digits, and so has its one spelling.
func IsPlainInteger(number string) bool {
	for _, c := range nocopy.Bytes(number) {
		if c-'0' > 9 {
			return false
		}
	}
	return len(number) <= maxPadding
}

// MaxWork bounds the bytes that respelling moves. Each object moves all that is nested in it, so the work
// grows with a document's size times its depth.
const MaxWork = 1 << 27

// Layout marks the objects whose members stay as they are listed, because an expression spells them out. It
// has an element for each part of a list or object. An object with an empty Layout is sorted.
type Layout []Layout

func (l Layout) part(i int) Layout {
	if i >= len(l) {
		return nil
	}
	return l[i]
}

// AppendRespelled appends the one spelling of valid JSON that has no space around it. It also returns the
// work that this took. If that is above MaxWork, it gave up and the result is of no use.
func AppendRespelled(dst []byte, json string, layout Layout) (_ []byte, work int) {
	var s speller
	dst, _ = s.appendValue(dst, json, layout)
	return dst, s.work
}

type speller struct{ work int }

// appendValue appends the value that json starts with, and returns what follows it.
func (s *speller) appendValue(dst []byte, json string, layout Layout) (_ []byte, rest string) {
	if json[0] == '{' || json[0] == '[' {
		return s.appendParts(dst, json, layout)
	}
	token, rest := cutScalar(json)
	switch c := token[0]; {
	case c == '"' && strings.Contains(token, `\`):
		return AppendQuoted(dst, Unquote(token)), rest
	case c == '-' || c-'0' <= 9:
		return appendRespelledNumber(dst, token), rest
	}
	return append(dst, token...), rest
}

// writtenMember is where a member of an object lies in the output.
type writtenMember struct {
	name       string
	start, end int
}

func (s *speller) appendParts(dst []byte, json string, layout Layout) (_ []byte, rest string) {
	written := make([]writtenMember, 0, 8)
	dst, rest = append(dst, json[0]), skipSeparators(json[1:])
	for i := 0; rest[0] != '}' && rest[0] != ']'; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		member := writtenMember{start: len(dst)}
		if json[0] == '{' {
			quoted, after := cutScalar(rest)
			member.name, rest = Unquote(quoted), skipSeparators(after)
			dst = append(AppendQuoted(dst, member.name), ':')
		}
		dst, rest = s.appendValue(dst, rest, layout.part(i))
		if member.end, rest = len(dst), skipSeparators(rest); json[0] == '{' {
			written = append(written, member)
		}
	}
	if len(written) > 1 && len(layout) == 0 {
		dst = s.sortMembers(dst, written)
	}
	return append(dst, rest[0]), rest[1:]
}

// sortMembers rewrites the members that dst ends in.
func (s *speller) sortMembers(dst []byte, members []writtenMember) []byte {
	start, end := members[0].start, len(dst)
	if s.work += end - start; s.work > MaxWork {
		return dst
	}
	slices.SortStableFunc(members, func(a, b writtenMember) int { return strings.Compare(a.name, b.name) })
	for i, m := range members {
		if i+1 == len(members) || members[i+1].name != m.name {
			dst = append(append(dst, dst[m.start:m.end]...), ',')
		}
	}
	return append(dst[:start], dst[end:len(dst)-1]...)
}

// appendRespelledNumber works on the digits of a JSON number, so it has no limit on their count.
func appendRespelledNumber(dst []byte, number string) []byte {
	if IsPlainInteger(number) {
		return append(dst, number...)
	}
	mantissa, negative := strings.CutPrefix(number, "-")
	var exponent int64
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(mantissa[i+1:], 10, 48); err != nil {
			return append(dst, number...) // No producer can compute with such an exponent.
		}
		mantissa = mantissa[:i]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	return AppendScaled(dst, digits, exponent+int64(len(padded)-len(digits)-len(fraction)))
}

// AppendScaled appends the one spelling of digits × 10^exponent. The digits have no zero at either end.
func AppendScaled(dst []byte, digits string, exponent int64) []byte {
	const zeros = "0000000000000000000000000000000000000000"
	switch point := int64(len(digits)) + exponent; {
	case exponent > maxPadding || point < -maxPadding:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), exponent, 10)
	case exponent >= 0:
		return append(append(dst, digits...), zeros[:exponent]...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	}
}
