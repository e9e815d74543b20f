package expression

import (
	"cmp"
	"math/bits"

	"github.com/cockroachdb/apd/v3"
)

// quotientDigits is the precision of IEEE 754 decimal128 and of Java's MathContext.DECIMAL128.
const quotientDigits = 34

// exact has room for any sum, product or remainder of numbers in range, so it never rounds.
var exact = apd.BaseContext.WithPrecision(4 * maxDigits)

func viaDecimal(op func(result, x, y *apd.Decimal) (apd.Condition, error), a, b datum) datum {
	var result apd.Decimal
	must(op(&result, a.decimal(), b.decimal()))
	return fromDecimal(&result)
}

// times multiplies if the product leaves room to add another such product.
func times(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low < 1<<62
}

// align brings two fixed numbers to one scale, if they fit.
func align(a, b datum) (x, y int64, scale uint8, ok bool) {
	scale = max(a.scale, b.scale)
	x, xFits := times(a.n, powersOfTen[scale-a.scale])
	y, yFits := times(b.n, powersOfTen[scale-b.scale])
	return x, y, scale, xFits && yFits && !a.isJSON && !b.isJSON
}

// The functions below take what datum.number returns.

func add(a, b datum) datum {
	if x, y, scale, ok := align(a, b); ok {
		return fixed(x+y, scale)
	}
	return viaDecimal(exact.Add, a, b)
}

func subtract(a, b datum) datum { return add(a, negate(b)) }

func negate(a datum) datum { return multiply(a, integer(-1)) }

func multiply(a, b datum) datum {
	if n, ok := times(a.n, b.n); ok && !a.isJSON && !b.isJSON && a.scale+b.scale <= maxFixedDigits {
		return fixed(n, a.scale+b.scale)
	}
	return viaDecimal(exact.Mul, a, b)
}

func compareNumbers(a, b datum) int {
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.decimal().Cmp(b.decimal())
}

func sign(a datum) int { return compareNumbers(a, integer(0)) }

func checkDivisor(a, b datum) {
	if sign(b) == 0 {
		failf("cannot divide %v by zero", a)
	}
}

// divide rounds half to even. It keeps the dividend's scale less the divisor's, and more only if needed.
func divide(a, b datum) datum {
	checkDivisor(a, b)
	if _, _, _, ok := align(a, b); ok && a.scale >= b.scale && a.n%b.n == 0 {
		return fixed(a.n/b.n, a.scale-b.scale)
	}
	x, y := a.decimal(), b.decimal()
	context := apd.BaseContext.WithPrecision(uint32(max(quotientDigits, x.NumDigits())))
	context.Rounding = apd.RoundHalfEven
	var quotient apd.Decimal
	must(context.Quo(&quotient, x, y))
	quotient.Reduce(&quotient)
	if ideal := x.Exponent - y.Exponent; quotient.Exponent > ideal {
		must(exact.Quantize(&quotient, &quotient, ideal))
	}
	return fromDecimal(&quotient)
}

func remainder(a, b datum) datum {
	checkDivisor(a, b)
	if x, y, scale, ok := align(a, b); ok {
		return fixed(x%y, scale)
	}
	return viaDecimal(exact.Rem, a, b)
}

func power(base, exponent datum) datum {
	n, result := int64(exponent.whole()), integer(1)
	for rest := magnitude(n); rest > 0; rest >>= 1 {
		if rest&1 == 1 {
			result = multiply(result, base)
		}
		if rest > 1 {
			base = multiply(base, base)
		}
	}
	if n < 0 {
		return divide(integer(1), result)
	}
	return result
}

// round gives a exactly this many places after the point.
func round(a datum, places int, rounding apd.Rounder) datum {
	if places < -maxDigits || places > maxDigits {
		failRange(public{"the number of places"})
	}
	x, exponent := a.decimal(), int32(-places)
	// Quantize ignores the rounding mode when every digit is cut off. Moving the number away from zero
	// by one unit first keeps a digit, and changes none of the modes used here.
	unit := apd.New(1, exponent)
	unit.Negative = x.Negative
	context := *exact
	context.Rounding = rounding
	must(context.Add(x, x, unit))
	must(context.Quantize(x, x, exponent))
	must(context.Sub(x, x, unit))
	return fromDecimal(x)
}
