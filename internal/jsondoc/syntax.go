package jsondoc

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// ErrNotJSON reports a record whose value had to be JSON and is not.
var ErrNotJSON = errors.New("not JSON")

// Trim removes a byte order mark and the space around a document.
func Trim(s string) string {
	s = strings.TrimPrefix(s, "\uFEFF")
	for s != "" && IsSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && IsSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// IsSpace reports whether JSON allows c between tokens.
func IsSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// Explain returns an ErrNotJSON that says what is wrong with document, and where. It asks the standard
// library, as the scanner only tells that something is.
func Explain(document string) error {
	body := Trim(document)
	if body == "" {
		return fmt.Errorf("%w: it is empty", ErrNotJSON)
	}
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(nocopy.Bytes(body), new(json.RawMessage)), &syntax) {
		return ErrNotJSON
	}
	cause, offset := syntax.Error(), nocopy.Offset(document, body)+int(syntax.Offset)-1
	switch {
	case strings.Contains(cause, "max depth"):
		cause = "nested more than 10000 deep"
	case strings.Contains(cause, "unexpected end"):
		offset++
	}
	return fmt.Errorf("%w: %s at byte offset %d", ErrNotJSON, cause, offset)
}

// skipSeparators returns valid JSON from its next value or closing bracket on.
func skipSeparators(json string) string {
	for json[0] == ',' || json[0] == ':' || IsSpace(json[0]) {
		json = json[1:]
	}
	return json
}

// cutScalar splits off the string, number or word that valid JSON starts with.
func cutScalar(json string) (token, rest string) {
	end := 1
	if json[0] == '"' {
		for ; json[end] != '"'; end++ {
			if json[end] == '\\' {
				end++
			}
		}
		return json[:end+1], json[end+1:]
	}
	for end < len(json) && json[end] > ' ' && json[end] != ',' && json[end] != ']' && json[end] != '}' {
		end++
	}
	return json[:end], json[end:]
}

// AppendName starts a member of the object that dst ends in.
func AppendName(dst []byte, name string) []byte {
	return append(AppendQuoted(AppendComma(dst), name), ':')
}

// AppendComma adds a comma unless dst ends in an opening bracket.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}
