package printable

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestForms(t *testing.T) {
	for _, c := range []struct{ in, text, escaped string }{
		{"order-1 é 注文", "order-1 é 注文", "order-1 é 注文"},
		{"a\n\tb", `a\n\tb`, `a\n\tb`},
		{"\x1b[2J\u009b\u202e", `\x1b[2J\u009b\u202e`, `\x1b[2J\u009b\u202e`},
		{"\xff\x00", `\xff\x00`, `\xff\x00`},
		{`{"a":"\""}`, `{"a":"\""}`, `{"a":"\\""}`},
	} {
		if text, escaped := Text([]byte(c.in)), Escape([]byte(c.in)); text != c.text || escaped != c.escaped {
			t.Errorf("%q: %s and %s, want %s and %s", c.in, text, escaped, c.text, c.escaped)
		}
	}
}

func TestShellLine(t *testing.T) {
	got := ShellLine("tool", "--set", "a=1,b=2", "=ls", "", "it's $HOME")
	if want := `tool --set a=1,b=2 '=ls' '' 'it'\''s $HOME'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func visible(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}

func TestEscapeIsVisibleAndReversible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := append(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), rapid.String().Draw(t, "text")...)
		back, err := Parse(Escape(in))
		if err != nil || !bytes.Equal(back, in) || !visible(Escape(in)) {
			t.Fatalf("%q became %q, then %q, %v", in, Escape(in), back, err)
		}
	})
}

func TestParseRefusesABrokenEscape(t *testing.T) {
	for _, in := range []string{`a\`, `C:\data`, `\x1`} {
		if _, err := Parse(in); err == nil {
			t.Errorf("%s was accepted", in)
		}
	}
}

func TestJSONIsVisibleAndMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := rapid.String().Draw(t, "text") + "\x7f\u009b\U000e0001"
		encoded, _ := json.Marshal(in)
		var back string
		if err := json.Unmarshal(JSON(encoded), &back); err != nil || back != in || !visible(string(JSON(encoded))) {
			t.Fatalf("%q became %s, %v", in, JSON(encoded), err)
		}
	})
}
