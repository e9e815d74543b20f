package httpcall

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/turn"
)

const idempotencyHeader = "Idempotency-Key"

// Header is one header of a call.
type Header struct {
	name  string
	parts []expression.Part
}

// NewHeader checks a header, whose name must be canonical. Its errors never quote the value.
func NewHeader(name string, parts []expression.Part) (Header, error) {
	switch {
	case !IsHeaderName(name):
		return Header{}, errors.New("this is not a legal header name; use letters, digits and dashes, and a space after the colon")
	case name == idempotencyHeader:
		return Header{}, errors.New("every call has its own Idempotency-Key; change it with idempotency_key")
	case name == "Content-Length" || name == "Transfer-Encoding":
		return Header{}, fmt.Errorf("%s follows from the body; remove it", name)
	}
	for i := range parts {
		if i == len(parts)-1 { // A token from a file or a YAML block often ends in a line break.
			parts[i].Text = strings.TrimRight(parts[i].Text, space)
		}
		if bracedExpression.MatchString(parts[i].Text) {
			return Header{}, fmt.Errorf("the header %s has an expression in single braces; write it as {{ key }}", name)
		}
		if hasControl(parts[i].Text) {
			return Header{}, fmt.Errorf("the header %s holds a line break or another control character; remove it", name)
		}
	}
	return Header{name, parts}, nil
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// IsHeaderName reports whether HTTP allows name for a header.
func IsHeaderName(name string) bool { return headerName.MatchString(name) }

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

func (h *Header) readsRecord() bool {
	return slices.ContainsFunc(h.parts, func(part expression.Part) bool { return part.Program != nil })
}

// render returns the header's value for one record. There is none if one of its expressions is null.
func (h *Header) render(tx *turn.Tx) (value string, present bool, err error) {
	for _, part := range h.parts {
		if part.Program == nil {
			value += part.Text
			continue
		}
		text, err := part.Program.Text(tx.Scope())
		if err != nil {
			return "", false, turn.BadExpression(part.Program, err)
		}
		if text == nil {
			return "", false, nil
		}
		value += string(text)
	}
	return value, true, checkHeaderValue(h.name, value)
}

func checkHeaderValue(name, value string) error {
	if hasControl(value) {
		return turn.Reject(fmt.Errorf("the record would put a line break or another control character in the header %s", name))
	}
	return nil
}
