package expression

import (
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

// function is a function whose arguments are all evaluated first. It must not keep args.
type function struct {
	least, most int // arguments
	run         func(s *Scope, args []datum) datum
	isText      bool
	passesNull  bool // it is null if its first argument is
	combines    bool // it would make something of an absent argument, which a name must not have
	asIs        bool // see node.asIs
	picks       bool // it only looks into its first argument; see builder.inspect
}

const many = math.MaxInt

var functions = joinMaps(numberFunctions, textFunctions, listFunctions)

func joinMaps(parts ...map[string]function) map[string]function {
	all := map[string]function{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// alternatives explains expr-lang's functions that would be inexact or differ between runs.
var alternatives = map[string]string{
	"now":      "it would differ when a record is replayed; use timestamp, the record's own time",
	"float":    "it would lose digits; use number(x)",
	"date":     "times are epoch milliseconds here; use millis(x)",
	"timezone": "times are epoch milliseconds here; use millis(x)",
	"duration": "times are epoch milliseconds here; write a number of milliseconds",
}

func (b *builder) call(n ast.Node, name string, arguments []ast.Node) node {
	if run, ok := loops[name]; ok {
		return b.loop(name, run, arguments)
	}
	f, ok := functions[name]
	if !ok {
		b.refuseCall(n, name)
	}
	if len(arguments) < f.least {
		b.failAt(n, "too few arguments for %s: it needs %d", name, f.least)
	}
	if len(arguments) > f.most {
		b.failAt(n, "too many arguments for %s: it takes at most %d", name, f.most)
	}
	if f.picks {
		defer b.inspect()()
	}
	build := b.build
	if f.combines {
		build = b.part
	}
	args := mapSlice(arguments, build)
	var nullOne func() string
	if f.passesNull {
		nullOne = args[0].name
	}
	return node{isText: f.isText, asIs: f.asIs, name: nullOne, eval: func(s *Scope) datum {
		base := len(s.operands)
		for i := range args {
			d := args[i].operand(s)
			s.spend(len(d.s))
			s.operands = append(s.operands, d)
		}
		result := f.run(s, s.operands[base:])
		s.operands = s.operands[:base]
		return result
	}}
}

func (b *builder) refuseCall(n ast.Node, name string) {
	const list = "docs/expressions.md lists the functions"
	if reason, ok := alternatives[name]; ok {
		b.failAt(n, "%s is not available: %s", name, reason)
	}
	if _, ok := builtin.Index[name]; ok {
		b.failAt(n, "%s is not available; %s", name, list)
	}
	known := slices.Concat(slices.Sorted(maps.Keys(functions)), slices.Sorted(maps.Keys(loops)))
	b.failAt(n, "unknown function %s; %s", name, didYouMean(name, known, list))
}

// unary makes a function of one argument that passes null through, so that ?? can follow it.
func unary(run func(s *Scope, d datum) datum) function {
	return nullable(1, 1, func(s *Scope, args []datum) datum { return run(s, args[0]) })
}

// nullable makes a function that is null if its first argument is.
func nullable(least, most int, run func(s *Scope, args []datum) datum) function {
	return function{least: least, most: most, passesNull: true, run: func(s *Scope, args []datum) datum {
		if args[0].kind == kindNull {
			return args[0]
		}
		return run(s, args)
	}}
}

func picking(f function) function {
	f.picks = true
	return f
}

func trusted(f function) function {
	f.asIs = true
	return f
}

var numberFunctions = map[string]function{
	"number":    unary(func(_ *Scope, d datum) datum { return d.number() }),
	"abs":       unary(absolute),
	"int":       rounder(apd.RoundDown),
	"floor":     rounder(apd.RoundFloor),
	"ceil":      rounder(apd.RoundCeiling),
	"round":     rounder(apd.RoundHalfUp),
	"min":       extreme(-1),
	"max":       extreme(+1),
	"mean":      {least: 1, most: many, run: mean},
	"seconds":   unary(timeUnits[0].toMillis),
	"millis":    unary(timeUnits[1].toMillis),
	"micros":    unary(timeUnits[2].toMillis),
	"fromHex":   trusted(unary(fromHex)),
	"numbersIn": unary(numbersIn),
	"asIs":      trusted(unary(func(_ *Scope, d datum) datum { return d })),
}

func absolute(_ *Scope, d datum) datum {
	if d = d.number(); sign(d) < 0 {
		return negate(d)
	}
	return d
}

func rounder(rounding apd.Rounder) function {
	return nullable(1, 2, func(_ *Scope, args []datum) datum {
		places := 0
		if len(args) > 1 {
			places = args[1].whole()
		}
		return round(args[0].number(), places, rounding)
	})
}

// eachLeaf visits the arguments, and the elements of those that are lists at any depth.
func (s *Scope) eachLeaf(args []datum, visit func(datum)) {
	for _, d := range args {
		if d.kind == kindList {
			s.eachLeaf(slices.Collect(s.elements(d)), visit)
		} else {
			visit(d)
		}
	}
}

func extreme(direction int) function {
	return function{least: 1, most: many, run: func(s *Scope, args []datum) (best datum) {
		s.eachLeaf(args, func(d datum) {
			if d = d.number(); best.kind == kindNull || compareNumbers(d, best) == direction {
				best = d
			}
		})
		return best
	}}
}

func mean(s *Scope, args []datum) datum {
	total, count := integer(0), 0
	s.eachLeaf(args, func(d datum) { total, count = add(total, d.number()), count+1 })
	if count == 0 {
		return datum{}
	}
	return divide(total, integer(count))
}
