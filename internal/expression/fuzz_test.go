package expression

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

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

// FuzzScanner holds the scanner, its strings and the one spelling to what encoding/json reads.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{sample, typical, `[1E+2,-0.0,0.10,1e-60,01]`, `{"a":1,"\u0061":2}`, "[\f]", `[1,]`, `-`, `1.`, `1e+`, `tru`} {
		f.Add(seed)
	}
	// Strings are read eight bytes at a time, so each thing goes to each place in a word, near the end and far from it.
	things := []string{`\"`, `\\`, `\/\b\f\n\r\t`, `\u00e9`, `\uD83D\ude00`, `\u0000`, `\u00g0`, `\u00`, `\x`, `\`, `"`, "\x00", "\x1f", " !#[]\x7f", "é\u0722"}
	for _, thing := range things {
		for at := range 9 {
			text := `"` + strings.Repeat("a", at) + thing + `"`
			f.Add(text)
			f.Add("{" + text + ":[" + text + `,"padding"]}`)
		}
	}
	name := compile(f, "[value]")
	f.Fuzz(func(t *testing.T, value string) {
		s, body := scopeOf(value), strings.TrimPrefix(value, "\uFEFF")
		err := s.Parse()
		if (err == nil) != json.Valid([]byte(body)) {
			t.Fatalf("%q: %v", value, err)
		}
		if err != nil {
			return
		}
		listed, err := name.Name(s)
		if err != nil { // it is too deep to respell
			return
		}
		respelled := string(listed[1 : len(listed)-1])
		if scopeOf(respelled).ValueDigest() != s.ValueDigest() {
			t.Fatalf("%q and %q have different digests", value, respelled)
		}
		// The library turns bytes that are not UTF-8 and halves of pairs into U+FFFD, where ours keep them apart.
		if utf8.ValidString(value) && utf8.ValidString(respelled) && !reflect.DeepEqual(libraryReads(body), libraryReads(respelled)) {
			t.Fatalf("%q became %q", value, respelled)
		}
	})
}

func libraryReads(document string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	datum.Check(decoder.Decode(&value))
	return byMagnitude(value)
}

// byMagnitude makes floats of numbers, as a decoder would if it took those that are out of range.
func byMagnitude(value any) any {
	switch v := value.(type) {
	case json.Number:
		f, _ := v.Float64()
		return f
	case []any:
		return datum.Map(v, byMagnitude)
	case map[string]any:
		for name := range v {
			v[name] = byMagnitude(v[name])
		}
	}
	return value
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
