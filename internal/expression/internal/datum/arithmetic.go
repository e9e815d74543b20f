package datum

import (
	"cmp"
	"math/bits"

	"github.com/cockroachdb/apd/v3"
)

// quotientDigits is the precision of IEEE 754 decimal128 and of Java's MathContext.DECIMAL128.
const quotientDigits = 34

// exact has room for any sum, product or remainder of numbers in range, so it never rounds.
var exact = apd.BaseContext.WithPrecision(4 * maxDigits)

func viaDecimal(op func(result, x, y *apd.Decimal) (apd.Condition, error), a, b Value) Value {
	var result apd.Decimal
	Must(op(&result, a.decimal(), b.decimal()))
	return fromDecimal(&result)
}

// times multiplies if the product leaves room to add another such product.
func times(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low < 1<<62
}

// align brings two fixed numbers to one scale, if they fit.
func align(a, b Value) (x, y int64, scale uint8, ok bool) {
	scale = max(a.scale, b.scale)
	x, xFits := times(a.n, powersOfTen[scale-a.scale])
	y, yFits := times(b.n, powersOfTen[scale-b.scale])
	return x, y, scale, xFits && yFits && !a.isJSON && !b.isJSON
}

// Add returns a + b. Like all arithmetic here, it takes what Value.Number returns.
func Add(a, b Value) Value {
	if x, y, scale, ok := align(a, b); ok {
		return Fixed(x+y, scale)
	}
	return viaDecimal(exact.Add, a, b)
}

// Subtract returns a - b.
func Subtract(a, b Value) Value { return Add(a, Negate(b)) }

// Negate returns -a.
func Negate(a Value) Value { return Multiply(a, Int(-1)) }

// Multiply returns a × b, with the places of both.
func Multiply(a, b Value) Value {
	if n, ok := times(a.n, b.n); ok && !a.isJSON && !b.isJSON && a.scale+b.scale <= MaxFixedDigits {
		return Fixed(n, a.scale+b.scale)
	}
	return viaDecimal(exact.Mul, a, b)
}

// CompareNumbers returns -1, 0 or +1.
func CompareNumbers(a, b Value) int {
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.decimal().Cmp(b.decimal())
}

// Sign returns -1, 0 or +1.
func Sign(a Value) int { return CompareNumbers(a, Int(0)) }

func checkDivisor(a, b Value) {
	if Sign(b) == 0 {
		Failf("cannot divide %v by zero", a)
	}
}

// Divide rounds half to even. It keeps the dividend's scale less the divisor's, and more only if needed.
func Divide(a, b Value) Value {
	checkDivisor(a, b)
	if _, _, _, ok := align(a, b); ok && a.scale >= b.scale && a.n%b.n == 0 {
		return Fixed(a.n/b.n, a.scale-b.scale)
	}
	x, y := a.decimal(), b.decimal()
	context := apd.BaseContext.WithPrecision(uint32(max(quotientDigits, x.NumDigits())))
	context.Rounding = apd.RoundHalfEven
	var quotient apd.Decimal
	Must(context.Quo(&quotient, x, y))
	quotient.Reduce(&quotient)
	if ideal := x.Exponent - y.Exponent; quotient.Exponent > ideal {
		Must(exact.Quantize(&quotient, &quotient, ideal))
	}
	return fromDecimal(&quotient)
}

// Remainder returns a % b, with the sign of a.
func Remainder(a, b Value) Value {
	checkDivisor(a, b)
	if x, y, scale, ok := align(a, b); ok {
		return Fixed(x%y, scale)
	}
	return viaDecimal(exact.Rem, a, b)
}

// Power raises base to a whole exponent.
func Power(base, exponent Value) Value {
	n, result := int64(exponent.Whole()), Int(1)
	for rest := magnitude(n); rest > 0; rest >>= 1 {
		if rest&1 == 1 {
			result = Multiply(result, base)
		}
		if rest > 1 {
			base = Multiply(base, base)
		}
	}
	if n < 0 {
		return Divide(Int(1), result)
	}
	return result
}

// Round gives a exactly this many places after the point.
func Round(a Value, places int, rounding apd.Rounder) Value {
	if places < -maxDigits || places > maxDigits {
		failRange(Public("the number of places"))
	}
	x, exponent := a.decimal(), int32(-places)
	// Quantize ignores the rounding mode when every digit is cut off. Moving the number away from zero
	// by one unit first keeps a digit, and changes none of the modes used here.
	unit := apd.New(1, exponent)
	unit.Negative = x.Negative
	context := *exact
	context.Rounding = rounding
	Must(context.Add(x, x, unit))
	Must(context.Quantize(x, x, exponent))
	Must(context.Sub(x, x, unit))
	return fromDecimal(x)
}

// Abs returns d without its sign.
func Abs(d Value) Value {
	if Sign(d) < 0 {
		return Negate(d)
	}
	return d
}
