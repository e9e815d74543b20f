package expression

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// jsonNumbers straddles the border between fixed numbers and decimals.
var jsonNumbers = rapid.OneOf(
	rapid.StringMatching(`-?(0|[1-9][0-9]{0,2})(\.[0-9]{1,3})?`),
	rapid.StringMatching(`-?[1-9][0-9]{15,19}`),
	rapid.StringMatching(`-?0\.[0-9]{15,19}`),
	rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,12})?([eE][+-]?[0-9]{1,2})?`),
)

func rational(t fataler, digits string) *big.Rat {
	t.Helper()
	r, ok := new(big.Rat).SetString(digits)
	if !ok {
		t.Fatalf("%q is not a number", digits)
	}
	return r
}

func floorOf(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }

func truncated(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }

func TestArithmeticMatchesRationals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, y := jsonNumbers.Draw(t, "a"), jsonNumbers.Draw(t, "b")
		a, b, s := rational(t, x), rational(t, y), scopeOf(`{"a":`+x+`,"b":`+y+`}`)
		evaluate := func(source string) *big.Rat {
			return rational(t, string(datum.Must(compile(t, "let a = value.a; let b = value.b; "+source).Text(s))))
		}
		z := func() *big.Rat { return new(big.Rat) }
		wants := map[string]*big.Rat{
			"a + b": z().Add(a, b), "a - b": z().Sub(a, b), "a * b": z().Mul(a, b), "a * b + a * b - a * b": z().Mul(a, b),
			"a < b ? -1 : a == b ? 0 : 1": z().SetInt64(int64(a.Cmp(b))), "abs(a)": z().Abs(a),
			"floor(a)": floorOf(a), "ceil(a)": z().Neg(floorOf(z().Neg(a))), "int(a)": truncated(a),
			"round(a, 2)": rational(t, a.FloatString(2)),
		}
		if b.Sign() != 0 {
			quotient := z().Quo(a, b)
			wants["a % b"], wants["a * b / b"] = z().Sub(a, z().Mul(b, truncated(quotient))), a
			miss := z().Abs(z().Sub(evaluate("a / b"), quotient))
			if miss.Cmp(z().Mul(z().Abs(quotient), rational(t, "5e-34"))) > 0 {
				t.Fatalf("a / b is off by %v", miss)
			}
		}
		for source, want := range wants {
			if got := evaluate(source); got.Cmp(want) != 0 {
				t.Fatalf("%s = %v, want %v", source, got, want)
			}
		}
	})
}
