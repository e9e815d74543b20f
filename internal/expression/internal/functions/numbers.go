package functions

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

func rounder(rounding apd.Rounder) Function {
	return nullable(1, 2, func(_ *datum.Meter, args []datum.Value) datum.Value {
		places := 0
		if len(args) > 1 {
			places = args[1].Whole()
		}
		return datum.Round(args[0].Number(), places, rounding)
	})
}

// eachLeaf visits the arguments, and the elements of those that are lists at any depth.
func eachLeaf(m *datum.Meter, args []datum.Value, visit func(datum.Value)) {
	for _, d := range args {
		if d.Kind == datum.KindList {
			eachLeaf(m, slices.Collect(m.Elements(d)), visit)
		} else {
			visit(d)
		}
	}
}

func extreme(direction int) Function {
	return Function{Least: 1, Most: many, Run: func(m *datum.Meter, args []datum.Value) (best datum.Value) {
		eachLeaf(m, args, func(d datum.Value) {
			if d = d.Number(); best.Kind == datum.KindNull || datum.CompareNumbers(d, best) == direction {
				best = d
			}
		})
		return best
	}}
}

func mean(m *datum.Meter, args []datum.Value) datum.Value {
	total, count := datum.Int(0), 0
	eachLeaf(m, args, func(d datum.Value) { total, count = datum.Add(total, d.Number()), count+1 })
	if count == 0 {
		return datum.Value{}
	}
	return datum.Divide(total, datum.Int(count))
}

var digitRuns = regexp.MustCompile(`\d+`)

func fromHex(_ *datum.Meter, d datum.Value) datum.Value {
	match := datum.HexSyntax.FindStringSubmatch(strings.TrimSpace(d.ScalarText()))
	if match == nil {
		datum.FailWanting("1 to 800 hexadecimal digits", d)
	}
	n, _ := new(big.Int).SetString(match[2], 16)
	return datum.FromJSON(n.String())
}

func numbersIn(m *datum.Meter, d datum.Value) datum.Value {
	return m.List(datum.Map(digitRuns.FindAllString(d.ScalarText(), -1), func(digits string) datum.Value {
		return datum.FromJSON(cmp.Or(strings.TrimLeft(digits, "0"), "0"))
	}))
}
