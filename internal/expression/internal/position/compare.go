package position

import (
	"bytes"
	"cmp"
	"strings"
	"unicode"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// Compare returns -1, 0 or +1 as next is older than last, the same, or newer. It fails, and names the cure,
// where their bytes sort only by accident: a wrong guess would drop a newer event, or let an older one overwrite
// it. The two must have the same shape throughout. Beyond that, only the first field that differs is checked.
func Compare(next, last Position) int {
	age := bytes.Compare(next.Order, last.Order)
	var decided, asIs bool
	for len(next.Order) > 0 || len(last.Order) > 0 {
		a, b := next.cut(), last.cut()
		if a.kind() != b.kind() {
			checkShapes(a, b, asIs)
			break
		}
		same := bytes.Equal(a.order, b.order)
		if asIs = a.asIs; !decided && !asIs {
			checkFields(a, b, same)
		}
		decided = decided || !same
	}
	return age
}

const doubt = "the position %v and the key's last, %v, cannot be compared for certain: "

// checkShapes judges two fields of different kinds. afterAsIs says that the author vouched for the field
// before them, which allows one list to end early.
func checkShapes(a, b field, afterAsIs bool) {
	const shapes = "this position and the key's last cannot be compared: "
	switch {
	case a.kind() == datum.KindNull || b.kind() == datum.KindNull:
		if !afterAsIs {
			datum.Failf(shapes + "they are lists of different lengths. If the shorter comes first where they match so far, write asIs(x)")
		}
	case a.kind() == datum.KindList || b.kind() == datum.KindList:
		datum.Failf(shapes + "one has a list where the other has none. Make order.latest give one shape for every record")
	default:
		datum.Failf(doubt+"one is text, the other a number or time. Read hexadecimal with fromHex(x), "+
			"and the numbers within text with numbersIn(x)", a.value(), b.value())
	}
}

func checkFields(a, b field, same bool) {
	switch {
	case a.dotted() && (b.dotted() || b.form == formUnknown && !same) && a.form != b.form:
		checkDotted(a, b)
	case same:
	case a.kind() == datum.KindText:
		checkTexts(a.value(), b.value())
	default:
		checkUnits(a, b)
	}
}

// checkDotted fails on "1.10" beside "1.9", which is the older decimal and the newer version.
func checkDotted(a, b field) {
	x, y := a.value(), b.value()
	xWhole, xPart, _ := strings.Cut(x.Text(), ".")
	yWhole, yPart, _ := strings.Cut(y.Text(), ".")
	minor := func(part string) datum.Value { return datum.Text(cmp.Or(part, "0")).Number() }
	if xWhole == yWhole && datum.CompareNumbers(minor(xPart), minor(yPart)) != bytes.Compare(a.order, b.order) {
		datum.Failf(doubt+"decimals and versions have different orders. Write number(x) for a decimal, or numbersIn(x) for a version", x, y)
	}
}

// checkTexts allows texts of one fixed layout, such as ULIDs or padded file names.
func checkTexts(a, b datum.Value) {
	const cure = ". Write numbersIn(x) to compare the numbers within text, fromHex(x) for hexadecimal, or asIs(x) if the order of the bytes is right"
	switch x, y := a.Text(), b.Text(); {
	case len(x) != len(y):
		datum.Failf(doubt+"they are texts of different lengths"+cure, a, b)
	case strings.Map(layoutOf, x) != strings.Map(layoutOf, y):
		datum.Failf(doubt+"their punctuation differs"+cure, a, b)
	case (x < y) != (strings.ToLower(x) < strings.ToLower(y)) && datum.HexSyntax.MatchString(x) && datum.HexSyntax.MatchString(y):
		datum.Failf(doubt+"they look like hexadecimal in different cases"+cure, a, b)
	}
}

// layoutOf makes all letters and digits alike, so that only punctuation differs.
func layoutOf(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return '0'
	}
	return r
}

// unit says what a number looks like as an epoch time from 2001 to 2096, or is empty.
func (f field) unit() string {
	if f.order[0] != tagPositive || f.order[3] > '3' || f.wholeDigits() < 0 || f.wholeDigits() >= len(unitsByDigits) {
		return ""
	}
	return unitsByDigits[f.wholeDigits()]
}

var unitsByDigits = [...]string{10: "seconds", 13: "milliseconds", 16: "microseconds", 19: "nanoseconds"}

// checkUnits fails on times in two units, and an ISO 8601 time beside a number that is no epoch milliseconds.
func checkUnits(a, b field) {
	if b.form == formUnknown {
		b.form = guessForm(b, a)
	}
	if a.form == formTime && b.form == formTime {
		return
	}
	aUnit, bUnit := a.unit(), b.unit()
	switch {
	case a.form == formTime && !b.mayBeMillis():
		aUnit, bUnit = "an ISO 8601 time", cmp.Or(bUnit, "no epoch time")
	case b.form == formTime && !a.mayBeMillis():
		aUnit, bUnit = cmp.Or(aUnit, "no epoch time"), "an ISO 8601 time"
	case aUnit == "" || bUnit == "" || aUnit == bUnit:
		return
	}
	datum.Failf(doubt+"the first looks like %s, the second like %s. Bring times to one unit with seconds(x), millis(x) or micros(x), "+
		"or write asIs(x) for a counter", a.value(), b.value(), datum.Public(aUnit), datum.Public(bUnit))
}

func (f field) mayBeMillis() bool { return f.wholeDigits() == 12 || f.wholeDigits() == 13 }

// guessForm says whether last, a number that format 1 stored, may have been an ISO 8601 time. It is not
// taken for one where that would only stand in the way of a counter that goes up.
func guessForm(last, next field) byte {
	digits := last.wholeDigits()
	if next.form == formTime && (digits == 0 || digits > 10 && digits < 16) ||
		last.unit() == "milliseconds" && next.wholeDigits() < digits && next.unit() == "" {
		return formTime
	}
	return formPlain
}
