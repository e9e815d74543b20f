package expression

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

func TestNameIgnoresSpelling(t *testing.T) {
	values := []string{
		`{"k":{"shop":"é/","id":100,"in":[{"b":0,"a":1.5}]},"n":7}`,
		`{ "n" : 7.00, "k" : { "in" : [ { "a" : 15e-1, "b" : -0.0 } ], "id" : 1, "\u0069d" : 1E+2, "shop" : "\u00e9\/" } }`,
	}
	const k = `{"id":100,"in":[{"a":1.5,"b":0}],"shop":"é/"}`
	for source, want := range map[string]string{
		`value.k`:                             k,
		`string(value.k)`:                     k,
		`toJSON(value.k)`:                     k,
		`[value.k.shop, value.n]`:             `["é/",7]`,
		`{z: value.n, a: {y: 1, x: value.k}}`: `{"z":7,"a":{"y":1,"x":` + k + `}}`,
		`toJSON({z: value.n, a: 1})`:          `{"z":7,"a":1}`,
		`value.n`:                             "7",
		`value.n * 1.50`:                      "10.5",
		`"a-" + value.n`:                      "a-7",
		`join([value.k.id, value.n], "/")`:    "100/7",
		`join(keys(value.k), "/")`:            "id/in/shop",
		`value.n[0:3]`:                        "7",
		`"1.0"`:                               "1.0",
		`'{"b":1, "a":2}'`:                    `{"b":1, "a":2}`,
	} {
		for _, value := range values {
			got, err := compile(t, source).Name(scopeOf(value))
			expect(t, source, string(got), err, want)
		}
	}
}

func TestNumbersHaveOneSpelling(t *testing.T) {
	for number, want := range map[string]string{
		"-0": "0", "0e7": "0", "-12.50": "-12.5", "1e-3": "0.001", "1e40": "1" + strings.Repeat("0", 40),
		"1" + strings.Repeat("0", 41): "1e41", "1.5e-60": "15e-61", "10e999999999": "1e1000000000",
		"9007199254740993123456": "9007199254740993123456", "1e99999999999999999999": "1e99999999999999999999",
	} {
		got, err := compile(t, "value").Name(scopeOf(number))
		expect(t, number, string(got), err, want)
	}
	p := compile(t, "value")
	rapid.Check(t, func(t *rapid.T) {
		number := jsonNumbers.Draw(t, "number")
		name := datum.Must(p.Name(scopeOf(number)))
		if rational(t, string(name)).Cmp(rational(t, number)) != 0 {
			t.Fatalf("%s has another size than %s", name, number)
		}
		if computed := datum.Must(compile(t, "value * 1.00").Name(scopeOf(number))); !bytes.Equal(computed, name) {
			t.Fatalf("%s is also spelled %s", name, computed)
		}
	})
}

func TestNameNeedsItsParts(t *testing.T) {
	s := scopeOf(`{"a":1,"none":null,"items":[{"id":1},{}]}`)
	for source, want := range map[string]string{
		`[headers.source, headers.id]`:                "!headers.source is missing",
		`{a: value.a, b: [value.b]}`:                  "!value.b ?? null",
		`string([value.a, lower(value.b)])`:           "!lower(value.b) is missing",
		`join([value.a, value.b], "-")`:               "!value.b is missing",
		`"a" + string(value.b)`:                       "!value.b is null or missing",
		`toJSON(value.b)`:                             "!value.b is missing",
		`concat(value.items, value.b)`:                "!value.b is missing",
		`merge({a: 1}, value.b)`:                      "!value.b is missing",
		`map(value.items, .id)`:                       "!#.id is missing",
		`map(value.b, .id)`:                           "!value.b is missing",
		`filter(value.b, .id > 0)`:                    "!value.b is missing",
		`value.a > 0 ? [state.seen] : 1`:              "!state.seen is missing",
		`let x = value.none.id; [x]`:                  "!x is missing",
		`[value.none, headers.none, nil]`:             "[null,null,null]",
		`[lower(value.none), value.b ?? null]`:        "[null,null]",
		`first(filter([value.b, value.a], # != nil))`: "1",
		`[value.b, 1] == [nil, 1] ? "x" : "y"`:        "x",
	} {
		got, err := compile(t, source).Name(s)
		expect(t, source, string(got), err, want)
		if err != nil && !errors.Is(err, ErrMissing) {
			t.Errorf("%s: %v is not ErrMissing", source, err)
		}
	}
	list := List([]*Program{compile(t, "value.a"), compile(t, "value.b")})
	_, err := list.Name(s)
	expect(t, list.Source(), "", err, "!value.b is missing")
	got, err := list.Text(s)
	expect(t, list.Source(), string(got), err, "[1,null]")
}

func TestRespellTurnsTextIntoName(t *testing.T) {
	s := scopeOf(`{"k":{"b":"\u0041","a":[1.0,{}]},"n":2.50,"t":" 1.0"}`)
	for _, source := range []string{`value.k`, `value.n`, `value.t`, `key`, `{z: value.k, a: [value.n, {y: 1, x: 2}]}`, `true`} {
		p := compile(t, source)
		expect(t, source, string(p.Respell(datum.Must(p.Text(s)))), nil, string(datum.Must(p.Name(s))))
		if want := source == "value.t" || source == "key"; p.GivesText(s) != want {
			t.Errorf("%s: GivesText is not %v", source, want)
		}
	}
}
