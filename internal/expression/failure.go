package expression

import (
	"errors"
	"fmt"
	"io"
)

// failure carries an error up to the package's boundary as a panic, which keeps an error check out of
// every operand. Its arguments stay apart until then, as only the program knows which it may show.
type failure struct {
	format string
	args   []any
}

// public marks an argument of a failure that is our own wording or the expression's. Every other
// argument is taken to be data, which a secret program does not show.
type public struct{ any }

func failf(format string, args ...any) { panic(failure{format, args}) }

func failWanting(want string, got datum) {
	if got.kind == kindNull {
		failf("expected %s, but it is %w", public{want}, ErrMissing)
	}
	failf("expected %s, but got %v", public{want}, got)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		failf("%w", err)
	}
}

// recovered turns any panic into an error. Each argument that is data passes through show.
func recovered(cause any, show func(data any) any) error {
	f, ok := cause.(failure)
	if !ok {
		f = failure{"internal error: %v", []any{cause}}
	}
	return fmt.Errorf(f.format, mapSlice(f.args, func(arg any) any {
		if p, ok := arg.(public); ok {
			return p.any
		}
		if err, ok := arg.(error); ok && (errors.Is(err, ErrMissing) || errors.Is(err, ErrNotJSON)) {
			return err
		}
		return show(arg)
	})...)
}

func showAll(data any) any { return data }

// catch is deferred by each method that evaluates, and turns a failure into its error. The error does
// not name the expression: callers add Source and the setting that it belongs to.
func (p *Program) catch(s *Scope, err *error) {
	if cause := recover(); cause != nil {
		*err = recovered(cause, p.shower(s))
	}
}

// shower says how an error of p shows data.
func (p *Program) shower(s *Scope) func(any) any {
	if !p.Secret() {
		return showAll
	}
	return func(data any) any {
		d, isDatum := data.(datum)
		switch {
		case !isDatum:
			return withheld(NotShown)
		case d.kind == kindNull, d.isJSON && liesIn(s.Record.Value, d.s) && !p.readsSecretIn("value", map[*Program]bool{}):
			return d // the dead letter holds the record anyway
		}
		return withheld([...]string{"", "a boolean", "a number", "text", "a list", "an object"}[d.kind] + " " + NotShown)
	}
}

// withheld stands in for an argument under any verb.
type withheld string

func (w withheld) Error() string              { return string(w) }
func (w withheld) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, string(w)) }

func liesIn(whole []byte, part string) bool {
	start := offsetIn(asString(whole), part)
	return start >= 0 && start < len(whole)
}
