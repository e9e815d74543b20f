package expression

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// documents draws JSON from so few parts that many are the same thing spelled differently.
func documents(depth int) *rapid.Generator[string] {
	texts := rapid.SampledFrom([]string{
		`"a"`, `"\u0061"`, `"b"`, `""`, `"1"`, `"/"`, `"\/"`, `"\""`, `"\u0022"`, `"😀"`, `"\ud83d\uDE00"`, `"\ud83d"`, `"\ude00"`,
		`"12345678"`, `"1234567\u0038"`, `"12345678 !#[]é"`, `"12345678 !#[]\u00e9"`, `"\n"`, `"\u000A"`, `"\u0000"`,
	})
	scalars := rapid.OneOf(texts, rapid.SampledFrom([]string{
		"null", "true", "false", "0", "-0", "-0.0", "0e3", "1", "1.0", "10e-1", "-1", "10", "10.00", "1E+1", "0.5", "0.50", "-0.5",
		"1e41", "1" + strings.Repeat("0", 41), "1e-50", "0." + strings.Repeat("0", 49) + "1",
	}))
	if depth == 0 {
		return scalars
	}
	inner, space := documents(depth-1), rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
	return rapid.OneOf(scalars, rapid.Custom(func(t *rapid.T) string {
		parts, gap := rapid.SliceOfN(inner, 0, 3).Draw(t, "parts"), space.Draw(t, "space")
		if rapid.Bool().Draw(t, "list") {
			return "[" + gap + strings.Join(parts, gap+","+gap) + gap + "]"
		}
		for i := range parts {
			parts[i] = texts.Draw(t, "name") + gap + ":" + gap + parts[i]
		}
		return "{" + gap + strings.Join(parts, gap+","+gap) + gap + "}"
	}))
}

func TestDigestAgreesWithName(t *testing.T) {
	name, names := compile(t, "[value]"), map[uint64]string{}
	rapid.Check(t, func(t *rapid.T) {
		s := scopeOf(documents(2).Draw(t, "document"))
		digest, respelled := s.ValueDigest(), string(datum.Must(name.Name(s)))
		if other := scopeOf(respelled[1 : len(respelled)-1]).ValueDigest(); other != digest {
			t.Fatalf("%s has another digest", respelled)
		}
		if other, taken := names[digest]; taken && other != respelled {
			t.Fatalf("%s and %s share a digest", other, respelled)
		}
		names[digest] = respelled
	})
}

// Events often differ only in a few digits, or in which member has which. Half of the bits must do, as the
// sequence rule keeps no more.
func TestDigestTellsSimilarValuesApart(t *testing.T) {
	for _, format := range []string{`{"a":%d,"b":%d,"c":%d}`, `[{"n":"%d"},{"n":"%d"},[%d]]`, `{"a":{"x":%d,"y":%d},"b":{"x":%d}}`} {
		const side = 40
		whole, halves := map[uint64]bool{}, map[uint32]bool{}
		for n := range side * side * side {
			digest := scopeOf(fmt.Sprintf(format, n%side, n/side%side, n/side/side)).ValueDigest()
			whole[digest], halves[uint32(digest)] = true, true
		}
		if len(whole) < side*side*side || len(halves) < len(whole)-4 { // chance alone loses half of one
			t.Errorf("%s: %d digests and %d halves", format, len(whole), len(halves))
		}
	}
}

func TestDigestIsStable(t *testing.T) {
	for value, want := range map[string]string{typical: "0bb4a6543a9af65e", `[true,"\n",-1.50e3,{}]`: "985cdf2dcaa259c1", "\x00avro": "b064b14ab1613739"} {
		expect(t, value, fmt.Sprintf("%016x", scopeOf(value).ValueDigest()), nil, want)
	}
}

func TestScannerRefusesWhatIsNotJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := documents(2).Draw(t, "document")
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		value := whole[:at] + rapid.StringMatching(`[-+.,:eu0"\\\]} \x00\x1f]?`).Draw(t, "put") + whole[at+rapid.IntRange(0, 1).Draw(t, "cut"):]
		if err := scopeOf(value).Parse(); (err == nil) != json.Valid([]byte(value)) {
			t.Fatalf("%q: %v", value, err)
		}
	})
}
