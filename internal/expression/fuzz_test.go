package expression

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// FuzzValue holds parsing and picking to what encoding/json does.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{sample, `{"a":{"b":"\ud800"},"a":{"b":[1e5]}}`, `{"c":-0.0}`, "\uFEFF1 ", `{"a":1,}`, `{} 1`} {
		f.Add(seed)
	}
	c := NewCompiler()
	pick, patch := compileWith(f, c, "value.a.b"), Patch(fields(f, c, "c.d", "1"))
	f.Fuzz(func(t *testing.T, value string) {
		s, body := scopeOf(value), []byte(strings.TrimPrefix(value, "\uFEFF"))
		got, err := pick.AppendJSON(nil, s)
		if errors.Is(err, ErrNotJSON) == json.Valid(body) {
			t.Fatalf("valid is %v, but the error is %v", json.Valid(body), err)
		}
		if err != nil {
			return
		}
		var outer, inner map[string]json.RawMessage
		want := bytes.NewBufferString("null")
		if json.Unmarshal(body, &outer) == nil && json.Unmarshal(outer["a"], &inner) == nil && inner["b"] != nil {
			want.Reset()
			datum.Check(json.Compact(want, inner["b"]))
		}
		if string(got) != want.String() {
			t.Fatalf("got %s, want %s", got, want)
		}
		if patched, err := patch.Text(s); err == nil && patched != nil && !json.Valid(patched) {
			t.Fatalf("patched into %s", patched)
		}
	})
}

// FuzzExpression checks that any source gives JSON or a proper error.
func FuzzExpression(f *testing.F) {
	for _, test := range evaluationCases() {
		if !strings.Contains(test[1], "MiB") { // too slow to mutate
			f.Add(test[0])
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := NewCompiler().Compile(source, testNames)
		var got []byte
		if err == nil {
			if got, err = p.AppendJSON(nil, scopeOf(sample)); err == nil && !json.Valid(got) {
				t.Fatalf("gives %s", got)
			}
		}
		if err != nil && (strings.Contains(err.Error(), "internal error: ") || strings.Contains(err.Error(), "\n")) {
			t.Fatal(err)
		}
	})
}
