package expression

import (
	"bytes"
	"cmp"
	"strings"
	"unicode"
)

// Compare returns -1, 0 or +1 as the position next, of the record in s, is older than last, the same, or
// newer. Where their bytes have an order only by accident, it returns an error that names the cure: the
// wrong guess would drop a newer event, or let an older one overwrite it.
func (p *Program) Compare(s *Scope, next, last Position) (_ int, err error) {
	defer p.catch(s, &err)
	return comparePositions(next, last), nil
}

// comparePositions wants the same shape throughout. Beyond that, only the first field that differs matters.
func comparePositions(next, last Position) int {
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

const doubt = "%v and the key's last, %v, cannot be compared for certain: "

// checkShapes judges two fields of different kinds. afterAsIs tells of the field before them.
func checkShapes(a, b field, afterAsIs bool) {
	const shapes = "this position and the key's last cannot be compared: "
	switch {
	case a.kind() == kindNull || b.kind() == kindNull:
		if !afterAsIs {
			failf(shapes + "they are lists of different lengths. If the shorter comes first where they match so far, write asIs(x)")
		}
	case a.kind() == kindList || b.kind() == kindList:
		failf(shapes + "one has a list where the other has none. Make order.latest give one shape")
	default:
		failf(doubt+"one is text, the other a number or time. Read hexadecimal with fromHex(x), "+
			"and the numbers within text with numbersIn(x)", a.value(), b.value())
	}
}

func checkFields(a, b field, same bool) {
	switch {
	case a.dotted() && (b.dotted() || b.form == formUnknown && !same) && a.form != b.form:
		checkDotted(a, b)
	case same:
	case a.kind() == kindText:
		checkTexts(a.value(), b.value())
	default:
		checkUnits(a, b)
	}
}

// checkDotted refuses "1.10" beside "1.9", which is the older decimal and the newer version.
func checkDotted(a, b field) {
	x, y := a.value(), b.value()
	xWhole, xPart, _ := strings.Cut(x.text(), ".")
	yWhole, yPart, _ := strings.Cut(y.text(), ".")
	if xWhole == yWhole && compareNumbers(text(xPart).number(), text(cmp.Or(yPart, "0")).number()) != bytes.Compare(a.order, b.order) {
		failf(doubt+"decimals and versions have different orders. Write number(x) for a decimal, or numbersIn(x) for a version", x, y)
	}
}

// checkTexts allows texts of one fixed layout, such as ULIDs or padded file names.
func checkTexts(a, b datum) {
	const cure = ". Write numbersIn(x) to compare the numbers within text, fromHex(x) for hexadecimal, or asIs(x) if the order of the bytes is right"
	switch x, y := a.s, b.s; {
	case len(x) != len(y):
		failf(doubt+"they are texts of different lengths"+cure, a, b)
	case strings.Map(layoutOf, x) != strings.Map(layoutOf, y):
		failf(doubt+"their punctuation differs"+cure, a, b)
	case (x < y) != (strings.ToLower(x) < strings.ToLower(y)) && hexSyntax.MatchString(x) && hexSyntax.MatchString(y):
		failf(doubt+"they look like hexadecimal in different cases"+cure, a, b)
	}
}

func layoutOf(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return '0'
	}
	return r
}

// unit says what a number looks like as an epoch time from 2001 to 2096, or is empty.
func (f field) unit() string {
	if f.order[0] != tagPositive || f.order[3] > '3' {
		return ""
	}
	switch f.wholeDigits() {
	case 10:
		return "seconds"
	case 13:
		return "milliseconds"
	case 16:
		return "microseconds"
	case 19:
		return "nanoseconds"
	}
	return ""
}

// checkUnits refuses times in two units, and an ISO 8601 time beside a number that is no epoch milliseconds.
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
	failf(doubt+"the first looks like %s, the second like %s. Bring times to one unit with seconds(x), millis(x) or micros(x), "+
		"or write asIs(x) for a counter", a.value(), b.value(), public{aUnit}, public{bUnit})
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
