package expression

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
	"github.com/eosproc/eosproc/internal/jsondoc"
)

func orderOf(t fataler, json string) []byte {
	t.Helper()
	got, err := compile(t, "value").Locate(scopeOf(json))
	if err != nil {
		t.Fatalf("%s: %v", json, err)
	}
	return got.Order
}

func TestPositionOrder(t *testing.T) {
	ascending := [][]string{
		{`-1e30`}, {`-1.25`}, {`-1.2`}, {`"1969-12-31T23:59:59.9995Z"`, `-0.5`}, {`0`, `-0.0`, `"000"`, `0e9`},
		{`7`, `"007"`, `7.0`, `[7]`}, {`[7,-1]`}, {`[7,"a"]`}, {`[7,[1]]`}, {`"9.5"`}, {`"10"`},
		{
			`1767225600000`, `"1767225600000"`, `"2026-01-01"`, `"2026-01-01T00:00:00Z"`, `"2026-01-01t00:00z"`,
			`"2026-01-01 00:00:00"`, `"2026-01-01T00:00:00"`, `"2026-01-01T00:00:00.000+0000"`, `"2026-01-01 01:00:00+01"`,
			`"2025-12-31T18:30:00-05:30"`, `"20260101T000000Z"`, `"2026-01-01T01:00+01:00[Europe/Paris]"`,
			`"2026-01-01T00:00Z[UTC]"`, `"2026-01-01 00:00:00 UTC"`, `"2026/01/01 00:00:00"`, `"2026-01-01 01:00:00 +0100 CET"`,
		},
		{`"2026-01-01T00:00:00.000000001Z"`, `1767225600000.000001`},
		{`"2026-01-01T00:00:00,5Z"`, `"2026-01-01 00:00:00.500"`, `1767225600500`},
		{`9007199254740993122`}, {`9007199254740993123`, `"9007199254740993123"`}, {`1e30`},
		{`"12e4"`}, {`"2026-01-01-0007"`}, {`"2026-0101"`}, {`"a"`}, {`["a","z"]`}, {`"a\u0000"`}, {`"ab"`},
	}
	for i, these := range ascending {
		for j, those := range ascending {
			for _, this := range these {
				if got := bytes.Compare(orderOf(t, this), orderOf(t, those[0])); got != cmp.Compare(i, j) {
					t.Errorf("%s against %s gives %d", this, those[0], got)
				}
			}
		}
	}
}

func TestPositionFormatIsStable(t *testing.T) {
	const want = "128002313235" + "00" + "107ffeccff" + "11" + "206100ff0001" + "301100"
	s := scopeOf(`[12.50, -3, 0, "a\u0000", [0]]`)
	items := datum.Map([]int{0, 1, 2, 3, 4}, func(i int) *Program { return compile(t, fmt.Sprintf("value[%d]", i)) })
	for _, p := range []*Program{compile(t, "value"), List(items)} {
		got, err := p.Locate(s)
		expect(t, p.Source(), hex.EncodeToString(got.Order), err, want)
	}
}

func TestUnusablePositions(t *testing.T) {
	for json, want := range map[string]string{
		`null`: "missing", `[1,null]`: "missing", `[]`: "missing", `" "`: "missing", `true`: "but is true", `{}`: "the object",
		`"2026-13-01"`: "ISO 8601", `"2026-01-01 00:00:00 EST"`: "ISO 8601", `"2026-1-1"`: "ISO 8601", `1e1000`: "out of range",
	} {
		_, err := compile(t, "value").Locate(scopeOf(json))
		expect(t, json, "", err, "!"+want)
		if errors.Is(err, ErrMissing) != (want == "missing") {
			t.Errorf("%s: ErrMissing is wrong for %v", json, err)
		}
	}
}

func TestPositionMatchesRationalsThenText(t *testing.T) {
	texts := rapid.StringMatching(`a[a\x00\x01]{0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		a, x, y := jsonNumbers.Draw(t, "a"), texts.Draw(t, "x"), texts.Draw(t, "y")
		b := rapid.OneOf(jsonNumbers, rapid.Just(a)).Draw(t, "b")
		of := func(number, s string, last int) []byte {
			return orderOf(t, fmt.Sprintf("[%s,%s,%d]", number, jsondoc.AppendQuoted(nil, s), last))
		}
		want := cmp.Or(rational(t, a).Cmp(rational(t, b)), strings.Compare(x, y), -1)
		if got := bytes.Compare(of(a, x, 1), of(b, y, 2)); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
