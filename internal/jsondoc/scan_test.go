package jsondoc

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// These are defaults, which the command line can still override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var typical = `{"orderNo":"A1000123","eventType":"PAYMENT_SUCCESS","sequenceNo":2,"data":{"merchantId":"m-7","amount":100.00,"note":"` +
	strings.Repeat("x", 77) + `"},"createTime":1767225600123,"retryCount":0}`

func digestOf(value string) uint64 { return new(Document).Digest([]byte(value)) }

func parses(value string) bool { return new(Document).Parse([]byte(value)) }

func respell(value string) (string, bool) {
	respelled, ok := new(Document).Respelled([]byte(value))
	return string(respelled), ok
}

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

func TestDigestAgreesWithTheOneSpelling(t *testing.T) {
	names := map[uint64]string{}
	rapid.Check(t, func(t *rapid.T) {
		value := documents(2).Draw(t, "document")
		digest := digestOf(value)
		respelled, ok := respell(value)
		if !ok || digestOf(respelled) != digest {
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
			digest := digestOf(fmt.Sprintf(format, n%side, n/side%side, n/side/side))
			whole[digest], halves[uint32(digest)] = true, true
		}
		if len(whole) < side*side*side || len(halves) < len(whole)-4 { // chance alone loses half of one
			t.Errorf("%s: %d digests and %d halves", format, len(whole), len(halves))
		}
	}
}

func TestDigestIsStable(t *testing.T) {
	for value, want := range map[string]string{typical: "0bb4a6543a9af65e", `[true,"\n",-1.50e3,{}]`: "985cdf2dcaa259c1", "\x00avro": "b064b14ab1613739"} {
		if got := fmt.Sprintf("%016x", digestOf(value)); got != want {
			t.Errorf("%q has the digest %s, want %s", value, got, want)
		}
	}
}

func TestOnlyJSONParses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := documents(2).Draw(t, "document")
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		value := whole[:at] + rapid.StringMatching(`[-+.,:eu0"\\\]} \x00\x1f]?`).Draw(t, "put") + whole[at+rapid.IntRange(0, 1).Draw(t, "cut"):]
		if got := parses(value); got != json.Valid([]byte(value)) {
			t.Fatalf("%q parses: %v", value, got)
		}
	})
}

// FuzzScanner holds the scanner, its strings and the one spelling to what encoding/json reads.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{typical, `[1E+2,-0.0,0.10,1e-60,01]`, `{"a":1,"\u0061":2}`, "[\f]", `[1,]`, `-`, `1.`, `1e+`, `tru`} {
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
	f.Fuzz(func(t *testing.T, value string) {
		body := strings.TrimPrefix(value, "\uFEFF")
		if got := parses(value); got != json.Valid([]byte(body)) {
			t.Fatalf("%q parses: %v", value, got)
		}
		respelled, ok := respell(value)
		if !ok {
			return
		}
		if digestOf(respelled) != digestOf(value) {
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
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return byMagnitude(value)
}

// byMagnitude makes floats of numbers, as a decoder would if it took those that are out of range.
func byMagnitude(value any) any {
	switch v := value.(type) {
	case json.Number:
		f, _ := v.Float64()
		return f
	case []any:
		for i := range v {
			v[i] = byMagnitude(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = byMagnitude(v[name])
		}
	}
	return value
}

func TestValueTooDeepToRespellIsHashedAsItIs(t *testing.T) {
	value := strings.Repeat(`{"b":1,"b":2,"a":`, 3000) + `"` + strings.Repeat("x", 1<<16) + `"` + strings.Repeat("}", 3000)
	if got, ok := respell(value); ok || got != value || digestOf(value) != xxh3.HashString(value) {
		t.Errorf("respelled: %v, into %d bytes of %d", ok, len(got), len(value))
	}
}
