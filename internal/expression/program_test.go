package expression

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
	"github.com/eosproc/eosproc/internal/record"
)

func TestTextOfValue(t *testing.T) {
	deep := func(n int) string { return `{"b":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `,"a":{"b":1}}` }
	p := compile(t, "value.a.b")
	for value, want := range map[string]string{
		"\uFEFF \r\n{ \"a\" : {\r\n\t\"b\" : \"x\" } }\r\n": "x",
		`{"\u0061":{"b":"\u00e9\n\ud83d\ude00"}}`:           "é\n😀",
		`{"a":{"b":{ "c" : [1, "x y"] }}}`:                  `{"c":[1,"x y"]}`,
		`{"a":{"b":1.50}}`:                                  "1.50",
		`{"a":{"b":1,"b":2}}`:                               "2",
		`{"a":{"b":1},"a":{"c":2}}`:                         "",
		`{"a":{"b":1},"a":7}`:                               "",
		"{\"a\":{\"b\":\"\xff\\t\xfe\"}}":                   "\xff\t\xfe",
		`{"a":{"b":"\ud800\\ud800\uFFFD\uDC01"}}`:           "\xed\xa0\x80\\ud800\uFFFD\xed\xb0\x81",
		`[1]`:                  "",
		deep(9999):             "1",
		deep(10_000):           "!nested more than 10000 deep",
		``:                     "!the value is not JSON: it is empty",
		"\uFEFF {\"a\":01}":    "!at byte offset 10",
		`{"a":{"b":1}`:         "!at byte offset 12",
		`{"a":{"b":1}} x`:      "!at byte offset 14",
		`{"a":{"b":1}}{}`:      "!not JSON",
		`{"a":{"b":1}}-`:       "!not JSON",
		`{"a":{"b":1},}`:       "!not JSON",
		`{"z":NaN}`:            "!not JSON",
		"{\"z\":\"a\x1bb\"}":   "!not JSON",
		"\x00\x00\x00\x00\x01": "!at byte offset 0",
	} {
		got, err := p.Text(scopeOf(value))
		expect(t, value, string(got), err, want)
		parseErr := scopeOf(value).Parse()
		if bad := strings.HasPrefix(want, "!"); errors.Is(err, ErrNotJSON) != bad || errors.Is(parseErr, ErrNotJSON) != bad {
			t.Errorf("%.80q: Text gives %v and Parse %v", value, err, parseErr)
		}
	}
}

func TestNullDiffersFromEmpty(t *testing.T) {
	s := scopeOf(`{"empty":"","null":null}`)
	for source, wantNil := range map[string]bool{"value.empty": false, `""`: false, "value['null']": true, "value.x": true, "headers.none": true} {
		for _, evaluate := range []func(*Program, *Scope) ([]byte, error){(*Program).Text, (*Program).Value} {
			if got, err := evaluate(compile(t, source), s); err != nil || len(got) > 0 || (got == nil) != wantNil {
				t.Errorf("%s = %#v, %v", source, got, err)
			}
		}
	}
}

func TestTombstone(t *testing.T) {
	var s Scope
	s.Reset(&record.Record{})
	for _, p := range []*Program{compile(t, "value"), compile(t, "value.a"), compile(t, "key"), Patch(fields(t, NewCompiler(), "a", "1"))} {
		if got, err := p.Value(&s); got != nil || err != nil {
			t.Errorf("%s = %q, %v", p.Source(), got, err)
		}
	}
}

func TestBinaryRecordIsNotParsed(t *testing.T) {
	s := scopeOf("\x00\x01avro")
	s.Key = []byte("\xff\x00")
	got, err := compile(t, " value ").Value(s)
	expect(t, "value", string(got), err, "\x00\x01avro")
	p := compile(t, `key + "-" + headers.seq`)
	got, err = p.Text(s)
	expect(t, "key", string(got), err, "\xff\x00-007")
}

func TestBool(t *testing.T) {
	for source, want := range map[string]string{"true": "true", "1 > 2": "false", "value.x": "false", `"true"`: "true", `"False"`: "false", `"yes"`: "!true or false", "1": "!true or false"} {
		got, err := compile(t, source).Bool(scopeOf("{}"))
		expect(t, source, strconv.FormatBool(got), err, want)
	}
}

func TestSequence(t *testing.T) {
	p := compile(t, "value.n")
	for json, want := range map[string]string{
		`0`: "0", `-0`: "0", `2.0`: "2", `2e0`: "2", `20E-1`: "2", `1e3`: "1000", `"007"`: "7", `" 7\r\n"`: "7",
		`9223372036854775806`: "9223372036854775806", `9223372036854775807`: "!the largest is 9223372036854775806", `"0000000000000000000000012"`: "12",
		`9223372036854775808`: "!9223372036854775808 is too large", `"99999999999999999999"`: "!too large",
		`null`: "!is null or missing", `2.5`: "!2.5 is not a whole number", `-1`: "!-1 is negative", `"-1"`: `!"-1" is negative`,
		`1e999999999`: "!out of range", strings.Repeat("9", 1<<20): "!9... is out of range",
		`""`: `!but is ""`, `"0x10"`: "!string of digits", `true`: "!but is true", `[1]`: "!the list [1]", `"\u001b"`: `!"\x1b"`,
	} {
		got, err := p.Sequence(scopeOf(`{"n":` + json + `}`))
		expect(t, json, strconv.FormatInt(got, 10), err, want)
		if errors.Is(err, ErrMissing) != (json == "null") {
			t.Errorf("%s: ErrMissing is wrong for %v", json, err)
		}
	}
}

func TestScopeForgets(t *testing.T) {
	p, s := compile(t, "[value.a, state.balance, reply]"), scopeOf(`{"a":1}`)
	evaluate := func(what, want string) {
		t.Helper()
		got, err := p.Text(s)
		expect(t, what, string(got), err, want)
	}
	s.Bind("reply", []byte("2"))
	evaluate("first", "[1,100.00,2]")
	s.Record.Value = []byte("{")
	s.ValueChanged()
	evaluate("broken", "!not JSON")
	s.Reset(&record.Record{Value: []byte("{}")})
	evaluate("next", "[null,0,null]")
	s.Bind("reply", []byte("<html>"))
	if _, err := p.Text(s); err == nil || errors.Is(err, ErrNotJSON) {
		t.Errorf("a bad binding gives %v, which must not blame the value", err)
	}
}

func TestResultsOutliveScope(t *testing.T) {
	for source, want := range map[string]string{"state.balance": "100.00", "reply": "x", "{a: 1}": `{"a":1}`, "1 + 1": "2"} {
		s, reply := scopeOf("{}"), []byte(`"x"`)
		s.Bind("reply", reply)
		got, err := compile(t, source).Text(s)
		clear(s.State)
		clear(reply)
		_ = datum.Must(compile(t, "[9, 9]").Text(s))
		expect(t, source, string(got), err, want)
	}
}

func TestProgramIsShared(t *testing.T) {
	p := compile(t, "sum(value.a, let x = #; max(x, 0))")
	var group sync.WaitGroup
	for n := range 4 {
		group.Go(func() {
			for range 200 {
				got, err := p.Text(scopeOf(`{"a":[-1,` + strconv.Itoa(n) + `]}`))
				expect(t, "sum", string(got), err, strconv.Itoa(n))
			}
		})
	}
	group.Wait()
}
