package expression

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// A number is an apd decimal. Since nearly all are short, one that fits is held as an int64 and a
// scale instead ("fixed"), which adds, multiplies and compares with no allocation.
const (
	maxDigits      = 1000 // of a number in arithmetic, and also its largest exponent
	maxFixedDigits = 18
)

var (
	plainSyntax  = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)$`)
	numberSyntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

func fixed(coefficient int64, scale uint8) datum {
	return datum{form: form{kind: kindNumber, scale: scale}, n: coefficient}
}

// parseFixed reads a short decimal such as -12.50 or 007.
func parseFixed(s string) (datum, bool) {
	digits := strings.TrimPrefix(s, "-")
	if digits == "" || len(digits) > maxFixedDigits {
		return datum{}, false
	}
	var n int64
	var scale uint8
	for i := range len(digits) {
		switch c := digits[i]; {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && scale == 0 && i < len(digits)-1:
			scale = uint8(len(digits) - 1 - i)
		default:
			return datum{}, false
		}
	}
	if len(digits) < len(s) {
		n = -n
	}
	return fixed(n, scale), true
}

// asNumber reads a number, or text that spells one in the given syntax.
func (d datum) asNumber(syntax *regexp.Regexp) (datum, bool) {
	switch {
	case d.kind == kindNumber && !d.isJSON:
		return d, true
	case d.kind == kindNumber:
		if short, ok := parseFixed(d.s); ok {
			return short, true
		}
		return d, true
	case d.kind == kindText:
		return parseQuoted(strings.TrimSpace(d.text()), syntax)
	}
	return datum{}, false
}

func parseQuoted(s string, syntax *regexp.Regexp) (datum, bool) {
	if short, ok := parseFixed(s); ok {
		return short, true
	}
	// Most text is ruled out by its first byte, and a date by its dash, before the slower pattern.
	if s == "" || s[0] > '9' || len(s) > 7 && s[4] == '-' && s[7] == '-' || !syntax.MatchString(s) {
		return datum{}, false
	}
	return fromDecimal(parseDecimal(s)), true
}

// number is d as an operand that must be a number, quoted or not.
func (d datum) number() datum {
	n, ok := d.asNumber(numberSyntax)
	if !ok {
		failWanting("a number", d)
	}
	return n
}

// whole is d as an index or a count.
func (d datum) whole() int {
	n := d.number()
	if !n.isJSON && n.scale == 0 {
		return int(n.n)
	}
	i, err := n.decimal().Int64()
	if err != nil {
		failWanting("a whole number of at most 18 digits", d)
	}
	return int(i)
}

// decimal converts a number to a decimal that the caller may modify.
func (d datum) decimal() *apd.Decimal {
	if d.isJSON {
		return parseDecimal(d.s)
	}
	return apd.New(d.n, -int32(d.scale))
}

func parseDecimal(s string) *apd.Decimal {
	if len(s) <= 2*maxDigits+len("-0.e+1000") {
		if x, _, err := apd.NewFromString(s); err == nil && inRange(x) {
			return x
		}
	}
	failRange(shorten(s, 40))
	return nil
}

func inRange(x *apd.Decimal) bool {
	return x.Exponent >= -maxDigits && x.NumDigits()+int64(max(x.Exponent, 0)) <= maxDigits
}

func failRange(what any) {
	failf("%s is out of range: written out, a number has at most %d digits", what, public{maxDigits})
}

func fromDecimal(x *apd.Decimal) datum {
	if !inRange(x) {
		failRange(public{"the result"})
	}
	if x.IsZero() {
		x.Negative, x.Exponent = false, min(x.Exponent, 0)
	}
	digits := x.Text('f')
	if short, ok := parseFixed(digits); ok {
		return short
	}
	return fromJSON(digits)
}

func (d datum) appendFixed(dst []byte) []byte {
	if d.scale == 0 {
		return strconv.AppendInt(dst, d.n, 10)
	}
	if d.n < 0 {
		dst = append(dst, '-')
	}
	unit := uint64(powersOfTen[d.scale])
	dst = strconv.AppendUint(dst, magnitude(d.n)/unit, 10)
	point := len(dst)
	dst = strconv.AppendUint(dst, unit+magnitude(d.n)%unit, 10) // the leading 1 keeps the zeros after it
	dst[point] = '.'
	return dst
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

var powersOfTen = [maxFixedDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// maxSequence leaves room for the number that a key expects next.
const maxSequence int64 = math.MaxInt64 - 1

func sequence(d datum) int64 {
	if d.kind == kindNull {
		failf("the sequence number is %w", ErrMissing)
	}
	n, ok := d.asNumber(numberSyntax)
	if !ok {
		failf("the sequence number must be a number or a string of digits, but is %v", d)
	}
	if !n.isJSON && n.scale == 0 && n.n >= 0 {
		return n.n
	}
	x := n.decimal()
	x.Reduce(x)
	if x.Sign() < 0 {
		failf("the sequence number %v is negative", d)
	}
	if x.Exponent < 0 {
		failf("the sequence number %v is not a whole number", d)
	}
	i, err := x.Int64()
	if err != nil || i > maxSequence {
		failf("the sequence number %v is too large: the largest is %d", d, public{maxSequence})
	}
	return i
}
