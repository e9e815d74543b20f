package datum

import (
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/internal/jsondoc"
)

// ErrMissing reports a null or absent value where one is needed.
var ErrMissing = errors.New("null or missing")

// failure is an error on its way up to the method of expression.Program that began the evaluation. It travels
// as a panic, because returning errors would put a check after every operand of every record. Its arguments
// stay apart from its format until then, as only the program knows which of them it may show.
type failure struct {
	format string
	args   []any
}

type public struct{ any }

// Public marks an argument of Failf that is our own wording or the expression's. Every other argument is
// taken to be data, which a program that handles secrets does not show.
func Public(arg any) any { return public{arg} }

// Failf ends the evaluation with an error.
func Failf(format string, args ...any) { panic(failure{format, args}) }

// FailWanting ends the evaluation because an operand is not what was wanted, such as "a list".
func FailWanting(want string, got Value) {
	if got.Kind == KindNull {
		Failf("expected %s, but it is %w", Public(want), ErrMissing)
	}
	Failf("expected %s, but got %v", Public(want), got)
}

// Must returns v, or ends the evaluation with err.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check ends the evaluation if err is not nil.
func Check(err error) {
	if err != nil {
		Failf("%w", err)
	}
}

// Recovered turns any panic into an error. Each argument that is data passes through show.
func Recovered(cause any, show func(data any) any) error {
	f, ok := cause.(failure)
	if !ok {
		f = failure{"internal error: %v", []any{cause}}
	}
	return fmt.Errorf(f.format, Map(f.args, func(arg any) any {
		if p, ok := arg.(public); ok {
			return p.any
		}
		if err, ok := arg.(error); ok && (errors.Is(err, ErrMissing) || errors.Is(err, jsondoc.ErrNotJSON)) {
			return err
		}
		return show(arg)
	})...)
}

// ShowAll makes Recovered hide nothing.
func ShowAll(data any) any { return data }
