package expression

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
	"github.com/eosproc/eosproc/internal/record"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can still override.
	datum.Check(flag.Set("rapid.seed", "1"))
	datum.Check(flag.Set("rapid.checks", "2000"))
	datum.Check(flag.Set("rapid.nofailfile", "true"))
	os.Exit(m.Run())
}

var testNames = Names{State: []string{"balance", "status", "seen"}, Bound: []string{"reply"}}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func compileWith(t fataler, c *Compiler, source string) *Program {
	t.Helper()
	p, err := c.Compile(source, testNames)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return p
}

func compile(t fataler, source string) *Program {
	t.Helper()
	return compileWith(t, NewCompiler(), source)
}

// fields compiles pairs of a name and a source.
func fields(t fataler, c *Compiler, pairs ...string) (out []Field) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		out = append(out, Field{pairs[i], compileWith(t, c, pairs[i+1])})
	}
	return out
}

func scopeOf(value string) *Scope {
	s := &Scope{Initial: record.State(nil).With(nil, "balance", []byte("0")).With(nil, "status", []byte(`"NEW"`))}
	s.Reset(&record.Record{
		Key: []byte("A1"), Value: []byte(value), Topic: "orders", Partition: 3, Offset: 42, Timestamp: 1767225600123,
		Headers: []record.Header{
			{Key: "seq", Value: []byte("1")}, {Key: "seq", Value: []byte("007")},
			{Key: "x-field", Value: []byte("name")}, {Key: "none"},
		},
	})
	s.State = record.State(nil).With(nil, "balance", []byte("100.00"))
	return s
}

// expect compares a result with want. A want that starts with ! is a part of the expected error.
func expect(t *testing.T, what, got string, err error, want string) {
	t.Helper()
	if part, failing := strings.CutPrefix(want, "!"); failing {
		if err == nil || !strings.Contains(err.Error(), part) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("%.80s = %.80s, %v; want a one-line error with %q", what, got, err, part)
		}
	} else if err != nil || got != want {
		t.Errorf("%.80s = %q, %v; want %q", what, got, err, want)
	}
}
