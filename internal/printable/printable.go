// Package printable renders users' bytes so that they cannot move a terminal's cursor, forge a line or
// hide text.
package printable

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns b on one line, with Go's escapes (\n, \x1b, \u202e) for whatever is not a visible
// character. Backslashes stay as they are, so JSON reads as it was written.
func Text(b []byte) string { return keepingBackslashes.Replace(goEscaped(b)) }

// Escape is Text with backslashes doubled, so that Parse gives b back. It suits keys, which users copy
// into commands.
func Escape(b []byte) string { return strings.ReplaceAll(goEscaped(b), `\"`, `"`) }

var keepingBackslashes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// goEscaped returns what stands between the quotes of b as a Go string.
func goEscaped(b []byte) string {
	quoted := strconv.Quote(string(b))
	return quoted[1 : len(quoted)-1]
}

// Parse reverses Escape. Text with no backslash in it stands for itself.
func Parse(s string) ([]byte, error) {
	out := make([]byte, 0, len(s))
	for {
		at := strings.IndexByte(s, '\\')
		if at < 0 {
			return append(out, s...), nil
		}
		out = append(out, s[:at]...)
		r, multibyte, rest, err := strconv.UnquoteChar(s[at:], 0)
		if err != nil {
			return nil, fmt.Errorf(`%s is not an escape; write a backslash as \\ and a byte as \xNN`,
				Text([]byte(s[at:min(at+4, len(s))])))
		}
		if multibyte {
			out = utf8.AppendRune(out, r)
		} else {
			out = append(out, byte(r))
		}
		s = rest
	}
}

// JSON returns encoded JSON with the same meaning, in which the invisible characters that JSON lets
// stand in a string are \u escapes.
func JSON(encoded []byte) []byte {
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r < ' ' || unicode.IsPrint(r) { // Below the space there is only JSON's own white space.
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// plainWord does not start with "=", which zsh would expand.
var plainWord = regexp.MustCompile(`^[\w@+:,./-][\w@+:,./=-]*$`)

// ShellWord quotes word for a POSIX shell, if it needs it.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// ShellLine joins words into a command for a POSIX shell.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// Thousands writes a count with commas.
func Thousands(n int64) string {
	text := strconv.FormatInt(n, 10)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
