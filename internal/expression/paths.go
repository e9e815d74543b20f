package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// paths is the tree of member names that a stage's programs read from the value. One pass over a
// record validates it and notes where each of them is.
type paths struct {
	root  path
	slots int // the root has slot 0
}

type path struct {
	name     string
	digest   uint64 // of name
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
			next = &path{name: name, digest: stirText(ofMember^ofText, asBytes(name))}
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

// childByDigest finds the only child that a name with this digest can be. p may be nil.
func (p *path) childByDigest(digest uint64) *path {
	if p != nil {
		for _, child := range p.children {
			if child.digest == digest {
				return child
			}
		}
	}
	return nil
}

func (p *path) forgetChildren(spans []string) {
	for _, child := range p.children {
		if child.wanted {
			spans[child.slot] = ""
		}
		child.forgetChildren(spans)
	}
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

// explainSyntax asks the standard library what is wrong, as the scanner only tells that something is.
func explainSyntax(document string) error {
	body := trimDocument(document)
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
