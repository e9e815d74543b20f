// Package expression evaluates expr-lang expressions over a record, with exact numbers.
//
// expr-lang parses the source, and each node of its tree becomes a closure over a datum. Its virtual
// machine is not used: it computes in float64 and boxes every operand, so each operator would have
// to be replaced by a call that allocates.
//
// A result aliases the record, the Scope's Key or a constant, or is fresh. It stays valid after
// Scope.Reset, and must not be modified.
package expression

import (
	"bytes"
	"errors"
	"strings"
)

var (
	// ErrNotJSON reports a record whose value had to be JSON and is not.
	ErrNotJSON = errors.New("not JSON")
	// ErrMissing reports a null or absent value where one is needed.
	ErrMissing = errors.New("null or missing")
)

// Program is a compiled expression. It is immutable, and goroutines can share it.
type Program struct {
	root      node
	source    string
	canonical string
	paths     *paths
	reads     Reads
	patch     *patch

	// These say whether a secret can reach the program; see secrets.go.
	compiler  *Compiler
	concealed bool // what was compiled has a variable's value in it
	inTurn    bool
}

// IsValue reports whether the expression is just `value`, which a sink passes on without parsing it.
func (p *Program) IsValue() bool { return p.canonical == "value" }

// Source is the expression as it was written.
func (p *Program) Source() string { return p.source }

// SetSource changes how messages name the program, before it is shared: the source that was compiled
// may have a secret in it.
func (p *Program) SetSource(shown string) {
	p.source, p.concealed = shown, p.concealed || shown != p.source
	p.reads.Variables = strings.Contains(shown, "${")
}

// Canonical is the same for spellings that differ only in spacing, quotes, brackets or synonyms.
// It is stored, and so must never change for an expression that compiles today.
func (p *Program) Canonical() string { return p.canonical }

func (p *Program) eval(s *Scope) datum {
	s.begin()
	return p.root.eval(s)
}

// Bool evaluates a condition. Null is false, and any other non-boolean is an error.
func (p *Program) Bool(s *Scope) (_ bool, err error) {
	defer p.catch(s, &err)
	return p.eval(s).truth(), nil
}

// Text evaluates a header or a part of a URL: text as its bytes, a number as its digits, anything else
// as compact JSON. Only null gives nil. Format 1 stored keys and ids in this spelling, so it must not change.
func (p *Program) Text(s *Scope) (_ []byte, err error) {
	defer p.catch(s, &err)
	if p.root.write != nil {
		s.begin()
		s.scratch = p.root.write(s.scratch[:0], s)
		return bytes.Clone(s.scratch), nil
	}
	return p.bytesOf(p.eval(s)), nil
}

func (p *Program) bytesOf(d datum) []byte {
	if d.kind == kindNull {
		return nil
	}
	if p.reads.State.Any() || len(p.reads.Bound) > 0 { // The caller reuses the memory of these.
		return bytes.Clone(asBytes(d.text()))
	}
	return asBytes(d.text())
}

// Sequence evaluates a sequence number: a whole number from 0 to 2^63-2, quoted or not.
func (p *Program) Sequence(s *Scope) (_ int64, err error) {
	defer p.catch(s, &err)
	return sequence(p.eval(s)), nil
}

// Position returns the Order of Locate.
func (p *Program) Position(s *Scope) ([]byte, error) {
	position, err := p.Locate(s)
	return position.Order, err
}

// AppendJSON appends the result as JSON. With an error it returns nil.
func (p *Program) AppendJSON(dst []byte, s *Scope) (_ []byte, err error) {
	defer p.catch(s, &err)
	s.begin()
	if p.patch != nil {
		return p.patch.appendDocument(dst, s), nil
	}
	return p.root.appendJSON(dst, s), nil
}

// Value evaluates a sink's value. It is Text, except that bare `value` is passed on byte for byte
// and unparsed, and that a Patch keeps the value's spacing.
func (p *Program) Value(s *Scope) ([]byte, error) {
	switch {
	case p.IsValue(), p.patch != nil && s.Record.Value == nil:
		return s.Record.Value, nil
	case p.patch != nil:
		return p.AppendJSON(make([]byte, 0, len(s.Record.Value)+p.patch.room), s)
	}
	return p.Text(s)
}

// Field is a named part of an Object or a Patch.
type Field struct {
	Name  string
	Value *Program
}

// Object builds a JSON object with the fields in their order.
func Object(fields []Field) *Program {
	p, names := composeFields("{", fields, "}")
	p.root = objectNode(names, roots(valuesOf(fields)))
	return p
}

// List builds a JSON list.
func List(items []*Program) *Program {
	p := compose("[", make([]string, len(items)), items, "]")
	p.root = listNode(roots(items))
	return p
}

func composeFields(open string, fields []Field, end string) (p *Program, names []string) {
	labels := make([]string, len(fields))
	for i, field := range fields {
		names = append(names, field.Name)
		labels[i] = canonicalText(field.Name) + ": "
	}
	return compose(open, labels, valuesOf(fields), end), names
}

// compose makes a program that is described by its parts and reads what they read.
func compose(open string, labels []string, parts []*Program, end string) *Program {
	p := &Program{}
	var sources, canonicals []string
	for i, part := range parts {
		sources = append(sources, labels[i]+part.source)
		canonicals = append(canonicals, labels[i]+part.canonical)
		p.reads.add(&part.reads)
		p.concealed, p.inTurn = p.concealed || part.concealed, p.inTurn || part.inTurn
		if p.paths == nil {
			p.paths, p.compiler = part.paths, part.compiler
		}
	}
	p.source = open + strings.Join(sources, ", ") + end
	p.canonical = open + strings.Join(canonicals, ", ") + end
	return p
}

func valuesOf(fields []Field) []*Program {
	return mapSlice(fields, func(f Field) *Program { return f.Value })
}

func roots(programs []*Program) []node {
	return mapSlice(programs, func(p *Program) node {
		n := p.root
		n.part = p.Source
		return n
	})
}

func mapSlice[A, B any](in []A, convert func(A) B) []B {
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = convert(a)
	}
	return out
}
