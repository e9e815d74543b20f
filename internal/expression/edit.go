package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
	"github.com/eosproc/eosproc/internal/expression/internal/position"
)

// Edit compares records under today's expression with positions that an earlier one gave. It serves one
// goroutine at a time.
//
// The record behind such a position is gone, but the position tells what the earlier expression read from
// it. Where today's is built from those same parts, as numbersIn(value.file) is from value.file, it can be
// worked out for that record too. Where it is not, the earlier expression may still read the new record.
type Edit struct {
	today *Program
	// earlier is nil if it cannot be compiled, as when only its hash was stored.
	earlier *Program

	// isList says that the earlier expression spells out a list, so each stored field is one of its items.
	isList bool
	// stored holds the results of the earlier expression's items, while a position is translated.
	stored []datum.Value
	// fields gives today's leading fields from stored. It has no eval if not even the first can be known.
	fields node
	// complete says that those are all of today's fields.
	complete bool
	// exact means that the fields hold no constant. One may be there to put all new records after the old
	// ones, as in value.pos + 1000000, and then must not be applied to an old one.
	exact bool
}

// EditedFrom returns the Edit from an expression in its Stored form to p. It never returns nil.
func (p *Program) EditedFrom(earlier string) (e *Edit) {
	e = &Edit{today: p}
	var err error
	if e.earlier, err = NewCompiler().Compile(earlier, Names{}); err == nil {
		defer func() { _ = recover() }() // A few canonical forms do not parse, and nothing is translated then.
		e.compile()
	}
	return e
}

// itemsOf parses a program again, and returns the items of its list, or else the whole.
func itemsOf(p *Program) (b *builder, items []ast.Node, isList bool) {
	b = newBuilder(NewCompiler(), p.canonical, Names{})
	b.program.SetSource("") // The canonical form may hold a secret, so no error quotes it.
	tree := b.parse()
	if list, ok := tree.(*ast.ArrayNode); ok {
		return b, list.Nodes, true
	}
	return b, []ast.Node{tree}, false
}

// compile builds fields: today's items, with each item of the earlier expression replaced by its stored result.
// It stops at the first that still needs the record.
func (e *Edit) compile() {
	e.earlier.concealed = true // Format 1 recorded an expression with its variables put in.
	old, oldItems, isList := itemsOf(e.earlier)
	oldNodes := datum.Map(oldItems, old.build)
	e.earlier.concealed, e.isList = old.literals > 0, isList

	storedAt := func(i int) node { return node{eval: func(*Scope) datum.Value { return e.stored[i] }} }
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
		if n.constant != nil { // It is an epoch, say, which the operator has raised.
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

const (
	// Unsure means that neither expression can tell.
	Unsure Age = iota
	// Older is certain.
	Older
	// Same is the same position under today's expression.
	Same
	// SameSoFar is the same as far as the earlier expression tells, but today's reads more.
	SameSoFar
	// Newer is newer by today's expression, or else by the earlier one.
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
	// A function such as seconds fails on a stored time in another unit, but takes it as ISO 8601.
	for _, asTimes := range []bool{false, true} {
		translated, err := e.translate(s, last, asTimes)
		if err != nil {
			continue
		}
		if !e.complete {
			next = next.Leading(len(e.fields.items))
		}
		age, err := e.today.Compare(s, next, translated)
		return age, err == nil
	}
	return 0, false
}

func (e *Edit) translate(s *Scope, last Position, asTimes bool) (_ Position, err error) {
	defer e.today.catch(s, &err)
	s.begin()
	e.stored = last.ItemsToTranslate(&s.meter, asTimes)
	if !e.isList {
		e.stored = []datum.Value{position.Whole(&s.meter, e.stored)}
	}
	return e.fields.locate(s), nil
}

// Show is Program.Show for a position from before the edit.
func (e *Edit) Show(at Position) string {
	if e.earlier == nil || e.today.Secret() {
		return NotShown
	}
	return e.earlier.Show(at)
}
