package expression

import (
	"strconv"
	"testing"
)

func locate(t *testing.T, p *Program, json string, format1 bool) Position {
	t.Helper()
	position, err := p.Locate(scopeOf(json))
	if err != nil {
		t.Fatalf("%s of %s: %v", p.Source(), json, err)
	}
	if format1 {
		position.Forms = nil
	}
	return position
}

func TestCompareIsCertainOrNamesTheCure(t *testing.T) {
	const iso = `"2026-12-01T10:00:00Z"`
	for _, test := range []struct{ source, last, next, want string }{
		{"value", iso, `1796122800`, "!looks like seconds, the second like an ISO 8601 time"},
		{"value", iso, `5`, "!no epoch time"},
		{"value", `1796122800`, iso, "!seconds(x)"},
		{"value", `5`, iso, "!no epoch time"},
		{"value", `1796122800000`, `1796122900`, "!looks like seconds, the second like milliseconds"},
		{"value", `1796122800000`, `1796122700000000`, "!looks like microseconds"},
		{"value", iso, `1796122800000`, "1"},
		{"value", `"0001-01-01"`, `"9999-12-31"`, "1"},
		{"value", `999999999`, `1000000000`, "1"},
		{"value", `7`, `1796122800000`, "1"},
		{"asIs(value)", `1796122800`, `1796122800000`, "1"},
		{"seconds(value)", iso, `1796122800`, "1"},

		{"value", `"log.999999"`, `"log.1000000"`, "!numbersIn(x)"},
		{"value", `"1.9.12"`, `"1.10.2"`, "!punctuation"},
		{"value", `"0a"`, `"0B"`, "!different cases"},
		{"value", `"0F"`, `"10"`, "!fromHex(x)"},
		{"value", `"1.9"`, `"1.10"`, "!numbersIn(x) for a version"},
		{"value", `"1.9"`, `"2.10"`, "1"},
		{"value", `"1796122800.25"`, `"1796122800.3"`, "1"},
		{"value", `"log.000009"`, `"log.000010"`, "1"},
		{"value", `[1,"long"]`, `[2,"x"]`, "1"},
		{"numbersIn(value)", `"log.999999"`, `"log.1000000"`, "1"},
		{"fromHex(value)", `"0xf"`, `"10"`, "1"},
		{"asIs(value)", `"b"`, `"ab"`, "-1"},

		{"value", `[1,2]`, `[1,2,0]`, "!different lengths"},
		{"value", `[[1,2],3]`, `[[2],3]`, "!different lengths"},
		{"value", `[[1],3]`, `[2,3]`, "!one shape"},
		{"[asIs(numbersIn(value)), 0]", `"1.2.1"`, `"1.2"`, "-1"},
		{"asIs(numbersIn(value))", `"1.2"`, `"1.2.1"`, "1"},
	} {
		p := compile(t, test.source)
		for _, format1 := range []bool{false, true} {
			age, err := p.Compare(scopeOf(test.next), locate(t, p, test.next, false), locate(t, p, test.last, format1))
			if format1 && test.source == "value" && test.last == iso && test.next == `1796122800` {
				test.want = "!looks like seconds"
			}
			expect(t, test.source+" "+test.last+" "+test.next, strconv.Itoa(age), err, test.want)
		}
	}
}

func TestShowGivesPositionBack(t *testing.T) {
	p := compile(t, "value")
	for _, json := range []string{`7`, `"a\u0000"`, `[-0.25,0,"1.10",["1969-12-31T23:59:59.9995Z",1200],"x"]`, `[[1]]`} {
		expect(t, json, p.Show(locate(t, p, json, false)), nil, json)
	}
	p.SetSource("${SECRET}")
	expect(t, "secret", p.Show(locate(t, p, "7", false)), nil, NotShown)
}

func TestEditJudgesEarlierPositions(t *testing.T) {
	const file, files = "[value.f, value.p]", "[numbersIn(value.f), value.p]"
	for _, test := range []struct {
		earlier, today, last, next string
		want                       Age
	}{
		{file, files, `{"f":"log.999999","p":9}`, `{"f":"log.1000000","p":1}`, Newer},
		{file, files, `{"f":"log.1000000","p":1}`, `{"f":"log.999999","p":9}`, Older},
		{file, files, `{"f":"log.1","p":1}`, `{"f":"log.1","p":1}`, Same},
		{"value.t", "seconds(value.t)", `{"t":"2026-12-01T10:00:00Z"}`, `{"t":1796122800}`, Newer},
		{"value.t", "seconds(value.t)", `{"t":1796122800}`, `{"t":"2026-12-01T10:00:00Z"}`, Older},
		{"value.t", "seconds(value.t)", `{"t":1796122800000}`, `{"t":1796122801}`, Newer},
		{"value.t", "millis(value.t)", `{"t":1796122800}`, `{"t":1796122799999}`, Older},
		{"value.t", "[value.t, value.n]", `{"t":2}`, `{"t":1,"n":1}`, Older},
		{"value.t", "[value.t, value.n]", `{"t":2}`, `{"t":2,"n":1}`, SameSoFar},
		{"[value.t, value.n]", "value.t", `{"t":2,"n":2}`, `{"t":2,"n":1}`, Unsure},
		{"[value.t, value.n]", "value.t", `{"t":2,"n":2}`, `{"t":2,"n":3}`, Same},
		{"value.t", "value.n", `{"t":100}`, `{"t":101,"n":1}`, Newer},
		{"value.t", "value.n", `{"t":100}`, `{"t":99,"n":1000}`, Unsure},
		{"value.t", "value.n", `{"t":100}`, `{"n":1000}`, Unsure},
		{"value.p", "value.p + 1000", `{"p":100}`, `{"p":1}`, Unsure},
		{"value.p", "[2, value.p]", `{"p":100}`, `{"p":1}`, Unsure},
		{"[1, value.p]", "[2, value.p]", `{"p":100}`, `{"p":1}`, Newer},
		// The canonical form of an object in a loop does not parse again, so only the earlier expression can judge.
		{"value.t", "map(value.l, ({n: #}))[0].n", `{"t":100}`, `{"t":101,"l":[1]}`, Newer},
		{"value.t", "map(value.l, ({n: #}))[0].n", `{"t":100}`, `{"t":99,"l":[1]}`, Unsure},
	} {
		earlier, today := compile(t, test.earlier), compile(t, test.today)
		edit := today.EditedFrom(earlier.Stored())
		for _, format1 := range []bool{false, true} {
			if got := edit.Compare(scopeOf(test.next), locate(t, today, test.next, false), locate(t, earlier, test.last, format1)); got != test.want {
				t.Errorf("%+v, format 1 %v: got %v", test, format1, got)
			}
		}
	}
}

func TestTimesAndNumbersInText(t *testing.T) {
	for source, want := range map[string]string{
		`seconds(1769851800)`:                         "1769851800000",
		`seconds("1769851800.1234")`:                  "1769851800123.4",
		`micros(1769851800123000)`:                    "1769851800123",
		`micros("2026-01-31T09:30:00Z")`:              "1769851800000",
		`[millis(0), millis(-1e11)]`:                  "[0,-100000000000]",
		`seconds(value.x) ?? 1`:                       "1",
		`millis(1769851800)`:                          "!seconds(x)",
		`millis(1769851800123000)`:                    "!micros(x)",
		`seconds(1769851800123)`:                      "!millis(x)",
		`micros(1769851800123000000)`:                 "!micros(x / 1000)",
		`seconds(99999999)`:                           "!from 1973 to 5138",
		`millis("2016-12-31T23:59:60Z")`:              "1483228799999.999999",
		`millis("2016-12-31T12:00:60Z")`:              "!not a valid ISO 8601",
		`millis("2017-01-01T00:59:60.5+01:00")`:       "1483228799999.9999995",
		`millis("2026-01-31T10:30+01:00[GMT+01:00]")`: "1769851800000",
		`map(split("16/B374D848", "/"), fromHex(#))`:  "[22,3010779208]",
		`fromHex("0xffffffffffffffffff") + 1`:         "4722366482869645213696",
		`fromHex("-1")`:                               "!hexadecimal digits",
		`numbersIn("v1.10-bin.000")`:                  "[1,10,0]",
	} {
		got, err := compile(t, source).Text(scopeOf("{}"))
		expect(t, source, string(got), err, want)
	}
}
