package expression

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPatch(t *testing.T) {
	for _, test := range []struct {
		value string
		set   []string
		want  string
	}{
		{`{"a":1.0,"b":"\u0078"}`, []string{"b", "value.a", "a", "value.b"}, `{"a":"\u0078","b":1.0}`},
		{"\uFEFF{ \"a\" : 1 \r\n}\r\n", []string{"a", "2", "z", "key"}, "\uFEFF{ \"a\" : 2,\"z\":\"A1\" \r\n}\r\n"},
		{`{ }`, []string{"a.b.c", "1", "a.d", "nil", `q"`, "[]"}, `{"a":{"b":{"c":1},"d":null},"q\"":[] }`},
		{`{"a":null,"b":{"c":1, "d":2}}`, []string{"a.x", "value.b", "b.d", "3"}, `{"a":{"x":{"c":1,"d":2}},"b":{"c":1, "d":3}}`},
		{`{"a":{"b":1},"a":{}}`, []string{"a.b", "2"}, `{"a":{"b":1},"a":{"b":2}}`},
		{`{"a":5}`, []string{"a.b", "1"}, "!cannot set a field of value.a: it is 5"},
		{`[]`, []string{"a", "1"}, "!cannot set a field of value:"},
		{`{}`, []string{"a", "{}", "a.b", "1"}, `!cannot set both "a" and "a.b"`},
		{`{`, []string{"a", "1"}, "!not JSON"},
		{`{"a":1}`, nil, `{"a":1}`},
	} {
		p := Patch(fields(t, NewCompiler(), test.set...))
		got, err := p.Value(scopeOf(test.value))
		expect(t, test.value, string(got), err, test.want)
	}
}

func TestPatchLeavesTheRest(t *testing.T) {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"})
	values := rapid.OneOf(jsonNumbers, rapid.SampledFrom([]string{`"\u00e9{"`, "\"\xff\"", `{ "a" : [ {} ] }`, "null", "true"}))
	rapid.Check(t, func(t *rapid.T) {
		var before, after, set []string
		for _, name := range rapid.Permutation([]string{"a", "b", "c", "d"}).Draw(t, "names") {
			head := space.Draw(t, "") + `"` + name + `"` + space.Draw(t, "") + ":" + space.Draw(t, "")
			value, tail := values.Draw(t, "value"), space.Draw(t, "")
			before = append(before, head+value+tail)
			if rapid.Bool().Draw(t, "set") {
				value, set = `"`+name+`"`, append([]string{"in." + name, `"` + name + `"`}, set...)
			}
			after = append(after, head+value+tail)
		}
		document := func(members []string) string { return `{"a":0, "in": {` + strings.Join(members, ",") + `} }` }
		got, err := Patch(fields(t, NewCompiler(), set...)).AppendJSON([]byte("kept"), scopeOf(document(before)))
		if want := "kept" + document(after); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
