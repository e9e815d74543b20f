package expression

import (
	"crypto/sha256"
	"fmt"

	"github.com/expr-lang/expr/ast"
)

// Stored returns what to keep beside a position in order to know its expression later. That is the
// canonical form, or only a hash of it if it holds a variable's value.
func (p *Program) Stored() string {
	if p.concealed {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(p.canonical)))
	}
	return p.canonical
}

// Edit compares records under today's expression with positions that an earlier one gave. It serves one
// goroutine at a time.
//
// The record behind such a position is gone, but the position tells what the earlier expression read from
// it. Where today's is built from those same parts, as numbersIn(value.file) is from value.file, it can be
// worked out for that record too. Where it is not, the earlier expression may still read the new record.
type Edit struct {
	today   *Program
	earlier *Program // nil if it cannot be compiled

	isList   bool    // the earlier expression spells out a list, so each stored field is one of its items
	stored   []datum // the results of the earlier expression's items, while a position is translated
	fields   node    // gives today's leading fields from stored; it has no eval if not even the first is known
	complete bool    // those are all of today's
	// exact means that the fields hold no constant. One may be there to put all new records after the old
	// ones, as in value.pos + 1000000, and then must not be applied to an old one.
	exact bool
}

// EditedFrom returns the Edit from an expression in its Stored form to p.
func (p *Program) EditedFrom(earlier string) *Edit {
	e := &Edit{today: p}
	var err error
	if e.earlier, err = NewCompiler().Compile(earlier, Names{}); err == nil {
		defer func() { _ = recover() }() // a few canonical forms do not parse, and nothing is translated then
		e.compile()
	}
	return e
}

// itemsOf parses a program again, and returns the items of its list, or else the whole.
func itemsOf(p *Program) (b *builder, items []ast.Node, isList bool) {
	c := NewCompiler()
	b = &builder{compiler: c, source: []rune(p.canonical), program: &Program{paths: &c.paths, compiler: c, concealed: true}}
	tree := b.parse(p.canonical)
	if list, ok := tree.(*ast.ArrayNode); ok {
		return b, list.Nodes, true
	}
	return b, []ast.Node{tree}, false
}

func (e *Edit) compile() {
	e.earlier.concealed = true // format 1 recorded an expression with its variables put in
	old, oldItems, isList := itemsOf(e.earlier)
	oldNodes := mapSlice(oldItems, old.build)
	e.earlier.concealed, e.isList = old.literals > 0, isList

	storedAt := func(i int) node { return node{eval: func(*Scope) datum { return e.stored[i] }} }
	b, items, isList := itemsOf(e.today)
	b.known = map[string]node{}
	for i, item := range oldItems {
		b.known[old.canonical(item)] = storedAt(i)
	}
	var fields []node
	for i, item := range items {
		n := b.build(item)
		if !b.program.reads.Constant() {
			break
		}
		if n.constant != nil { // such as an epoch, which the operator has raised
			if i >= len(oldItems) || oldNodes[i].constant == nil {
				break
			}
			n = storedAt(i)
		}
		fields, e.exact = append(fields, n), b.literals == 0
	}
	if e.complete = len(fields) == len(items); isList && len(fields) > 0 {
		e.fields = listNode(fields)
	} else if e.complete {
		e.fields = fields[0]
	}
}

// Age is how a record stands to a position from before an Edit.
type Age uint8

// The ages.
const (
	Unsure Age = iota
	Older
	Same
	SameSoFar // as far as the earlier expression tells, but today's reads more
	Newer
)

// Compare judges the record in s, whose position is next. Only a record that is older for certain is Older:
// the edit may have been made because the earlier expression took newer records for older ones.
func (e *Edit) Compare(s *Scope, next, last Position) Age {
	age, translated := e.compareTranslated(s, next, last)
	switch {
	case translated && age > 0:
		return Newer
	case translated && age < 0 && e.exact:
		return Older
	case translated && age < 0:
		return Unsure
	}
	age, err := e.compareAsBefore(s, last)
	switch {
	case err == nil && age < 0:
		return Unsure
	case translated && e.complete:
		return Same
	case err != nil:
		return Unsure
	case age > 0:
		return Newer
	}
	return SameSoFar
}

func (e *Edit) compareAsBefore(s *Scope, last Position) (int, error) {
	if e.earlier == nil {
		return 0, ErrMissing
	}
	next, err := e.earlier.Locate(s)
	if err != nil {
		return 0, err
	}
	return e.earlier.Compare(s, next, last)
}

func (e *Edit) compareTranslated(s *Scope, next, last Position) (age int, ok bool) {
	if e.fields.eval == nil {
		return 0, false
	}
	// A function such as seconds refuses a stored time in another unit, but takes it as ISO 8601.
	for _, asTimes := range []bool{false, true} {
		translated, err := e.translate(s, last, asTimes)
		if err != nil {
			continue
		}
		if !e.complete {
			next = next.leading(len(e.fields.items))
		}
		age, err := e.today.Compare(s, next, translated)
		return age, err == nil
	}
	return 0, false
}

func (e *Edit) translate(s *Scope, last Position, asTimes bool) (_ Position, err error) {
	defer e.today.catch(s, &err)
	s.begin()
	e.stored = s.values(&last, func(f field) datum {
		if f.form == formUnknown && f.kind() == kindNumber && f.wholeDigits() <= maxDottedDigits && f.number().scale > 0 {
			failf("1.1 may have been the version 1.10")
		}
		if asTimes && f.form != formTime && f.unit() != "" {
			return text(isoTime(multiply(f.number(), power(integer(10), integer(13-f.wholeDigits())))))
		}
		return f.value()
	})
	if !e.isList {
		e.stored = []datum{s.oneValue(e.stored)}
	}
	return s.locate(e.fields), nil
}

// leading returns the position of p's first n items.
func (p Position) leading(n int) Position {
	rest := p
	for depth := 0; n > 0; {
		switch rest.cut().kind() {
		case kindList:
			depth++
		case kindNull:
			depth--
		default:
		}
		if depth <= 0 {
			n--
		}
	}
	return Position{Order: p.Order[:len(p.Order)-len(rest.Order)], Forms: p.Forms}
}

// Show is Program.Show for a position from before the edit.
func (e *Edit) Show(position Position) string {
	if e.earlier == nil || e.today.Secret() {
		return NotShown
	}
	return e.earlier.Show(position)
}
