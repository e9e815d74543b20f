package expression

import (
	"strings"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// Field is a named part of an Object or a Patch.
type Field struct {
	Name  string
	Value *Program
}

// Object builds a JSON object with the fields as they are listed.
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
		if p.compiler == nil {
			p.compiler = part.compiler
		}
	}
	p.source = open + strings.Join(sources, ", ") + end
	p.canonical = open + strings.Join(canonicals, ", ") + end
	return p
}

func valuesOf(fields []Field) []*Program {
	return datum.Map(fields, func(f Field) *Program { return f.Value })
}

func roots(programs []*Program) []node {
	return datum.Map(programs, func(p *Program) node {
		n := p.root
		n.part = p.Source
		return n
	})
}
