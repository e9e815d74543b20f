package expression

import (
	"slices"
	"strconv"
	"strings"
)

// The one spelling of JSON in a name. It is stored, so it must never change.
//
//	number  no exponent, no zeros that add nothing, no sign on zero: 100, 1.5, 0.001, 0. One that
//	        would need more than maxPadding zeros is its digits and an exponent: 15e60
//	text    only quotes, backslashes and control characters are escaped
//	object  no spaces; members in the order of their names' bytes; of two with one name, the last
const maxPadding = 40

// respelled returns a number, list or object in its one spelling.
func (s *Scope) respelled(d datum) datum {
	switch {
	case d.kind == kindNumber && !d.isJSON:
		for d.scale > 0 && d.n%10 == 0 {
			d = fixed(d.n/10, d.scale-1)
		}
	case d.kind == kindNumber && !isPlainInteger(d.s), d.kind >= kindList:
		json, _ := s.appendRespelled(make([]byte, 0, len(d.s)), d.s, nil)
		d.s = asString(json)
	}
	return d
}

// isPlainInteger reports that a JSON number is short, and only digits.
func isPlainInteger(number string) bool {
	for _, c := range asBytes(number) {
		if c-'0' > 9 {
			return false
		}
	}
	return len(number) <= maxPadding
}

// appendRespelled appends the value that valid JSON starts with, and returns what follows it. Where
// spelled is a list or object that an expression spells out, that keeps its order.
func (s *Scope) appendRespelled(dst []byte, json string, spelled *node) (_ []byte, rest string) {
	if json[0] == '{' || json[0] == '[' {
		return s.appendRespelledParts(dst, json, spelled)
	}
	token, rest := cutScalar(json)
	switch c := token[0]; {
	case c == '"' && strings.Contains(token, `\`):
		return appendQuoted(dst, unquote(token)), rest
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

func (s *Scope) appendRespelledParts(dst []byte, json string, spelled *node) (_ []byte, rest string) {
	written := make([]writtenMember, 0, 8)
	dst, rest = append(dst, json[0]), skipSeparators(json[1:])
	for i := 0; rest[0] != '}' && rest[0] != ']'; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		member := writtenMember{start: len(dst)}
		if json[0] == '{' {
			quoted, after := cutScalar(rest)
			member.name, rest = unquote(quoted), skipSeparators(after)
			dst = append(appendQuoted(dst, member.name), ':')
		}
		dst, rest = s.appendRespelled(dst, rest, spelled.partAt(i))
		if member.end, rest = len(dst), skipSeparators(rest); json[0] == '{' {
			written = append(written, member)
		}
	}
	if len(written) > 1 && spelled.partAt(0) == nil {
		dst = s.sortMembers(dst, written)
	}
	return append(dst, rest[0]), rest[1:]
}

// sortMembers rewrites the members that dst ends in.
func (s *Scope) sortMembers(dst []byte, members []writtenMember) []byte {
	start, end := members[0].start, len(dst)
	s.spend(end - start)
	slices.SortStableFunc(members, func(a, b writtenMember) int { return strings.Compare(a.name, b.name) })
	for i, m := range members {
		if i+1 == len(members) || members[i+1].name != m.name {
			dst = append(append(dst, dst[m.start:m.end]...), ',')
		}
	}
	return append(dst[:start], dst[end:len(dst)-1]...)
}

func skipSeparators(json string) string {
	for json[0] == ',' || json[0] == ':' || isSpace(json[0]) {
		json = json[1:]
	}
	return json
}

// cutScalar splits off the string, number or word that valid JSON starts with.
func cutScalar(json string) (token, rest string) {
	end := 1
	if json[0] == '"' {
		for ; json[end] != '"'; end++ {
			if json[end] == '\\' {
				end++
			}
		}
		return json[:end+1], json[end+1:]
	}
	for end < len(json) && json[end] > ' ' && json[end] != ',' && json[end] != ']' && json[end] != '}' {
		end++
	}
	return json[:end], json[end:]
}

// appendRespelledNumber works on the digits of a JSON number, so it has no limit on their count.
func appendRespelledNumber(dst []byte, number string) []byte {
	if isPlainInteger(number) {
		return append(dst, number...)
	}
	mantissa, negative := strings.CutPrefix(number, "-")
	var exponent int64
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(mantissa[i+1:], 10, 48); err != nil {
			return append(dst, number...) // no program has a number with such an exponent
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
	return appendScaled(dst, digits, exponent+int64(len(padded)-len(digits)-len(fraction)))
}

// appendScaled appends digits × 10^exponent.
func appendScaled(dst []byte, digits string, exponent int64) []byte {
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
