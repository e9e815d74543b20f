package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-faster/jx"
)

// paths is the tree of member names that a stage's programs read from the value. One pass over a
// record validates it and notes where each of them is.
type paths struct {
	root  path
	slots int // the root has slot 0
}

type path struct {
	name     string
	slot     int
	wanted   bool // a program reads this path itself, not only what is below it
	children []*path
}

// want adds a path. Compiling more programs after a Scope has parsed is safe: a path that becomes
// wanted gets a slot beyond the Scope's, which makes it parse again.
func (t *paths) want(names []string) *path {
	at := &t.root
	for _, name := range names {
		next := at.child(name)
		if next == nil {
			next = &path{name: name}
			at.children = append(at.children, next)
		}
		at = next
	}
	if !at.wanted && at != &t.root {
		t.slots++
		at.wanted, at.slot = true, t.slots
	}
	return at
}

func (p *path) child(name string) *path {
	for _, child := range p.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

// pick consumes one JSON value and stores the wanted parts below p in spans.
func (p *path) pick(d *jx.Decoder, spans []string) error {
	if len(p.children) == 0 || d.Next() != jx.Object {
		return d.Skip()
	}
	return d.ObjBytes(func(d *jx.Decoder, name []byte) error {
		child := p.child(asString(name))
		if child == nil {
			return d.Skip()
		}
		child.forgetChildren(spans) // of an earlier member with the same name
		if !child.wanted {
			return child.pick(d, spans)
		}
		raw, err := d.Raw()
		spans[child.slot] = asString(raw)
		if err != nil || len(child.children) == 0 {
			return err
		}
		return child.pickAgain(d, raw, spans)
	})
}

// pickAgain goes through a member that d has just passed, and leaves d where it was.
func (p *path) pickAgain(d *jx.Decoder, raw []byte, spans []string) error {
	outer := *d
	d.ResetBytes(raw)
	err := p.pick(d, spans)
	*d = outer
	return err
}

func (p *path) forgetChildren(spans []string) {
	for _, child := range p.children {
		if child.wanted {
			spans[child.slot] = ""
		}
		child.forgetChildren(spans)
	}
}

// scan validates a whole document and returns it without its byte order mark and outer space.
func (p *path) scan(d *jx.Decoder, document []byte, spans []string) (string, error) {
	body := trimDocument(asString(document))
	d.ResetBytes(asBytes(body))
	if p.pick(d, spans) != nil || d.Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is a cut-off second value
		return "", explainSyntax(asString(document), body)
	}
	return body, nil
}

func trimDocument(s string) string {
	s = strings.TrimPrefix(s, "\uFEFF")
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// explainSyntax asks the standard library what is wrong, as the fast decoder keeps its offset private.
func explainSyntax(document, body string) error {
	if body == "" {
		return fmt.Errorf("%w: it is empty", ErrNotJSON)
	}
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(asBytes(body), new(json.RawMessage)), &syntax) {
		return ErrNotJSON
	}
	cause, offset := syntax.Error(), offsetIn(document, body)+int(syntax.Offset)-1
	switch {
	case strings.Contains(cause, "max depth"):
		cause = "nested more than 10000 deep"
	case strings.Contains(cause, "unexpected end"):
		offset++
	}
	return fmt.Errorf("%w: %s at byte offset %d", ErrNotJSON, cause, offset)
}
