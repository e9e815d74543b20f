package expression

import (
	"slices"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
)

// get is from[at], or null if there is no such part.
func (s *Scope) get(from, at datum) (found datum) {
	switch {
	case at.kind == kindNull:
	case from.kind == kindObject:
		wanted := at.scalarText()
		s.eachMember(from, func(name string, value datum) {
			if name == wanted {
				found = value
			}
		})
	case from.kind == kindList:
		if _, ok := at.asNumber(plainSyntax); ok {
			return s.element(from, at.whole())
		}
	}
	return found
}

// indexedList remembers the last list that was indexed, so that a loop over its indexes stays linear.
type indexedList struct {
	json  string
	items []datum
}

// element counts a negative index from the end.
func (s *Scope) element(list datum, i int) datum {
	if list.kind != kindList || len(s.indexed.json) != len(list.s) || offsetIn(s.indexed.json, list.s) != 0 {
		s.indexed.items = s.indexed.items[:0]
		for item := range s.elements(list) {
			s.indexed.items = append(s.indexed.items, item)
		}
		s.indexed.json = list.s
	}
	if i < 0 {
		i += len(s.indexed.items)
	}
	if i < 0 || i >= len(s.indexed.items) {
		return datum{}
	}
	return s.indexed.items[i]
}

func (b *builder) slice(n *ast.SliceNode) node {
	bound := func(tree ast.Node, otherwise int) func(*Scope) datum {
		if tree == nil {
			return constantNode(integer(otherwise)).eval
		}
		return b.build(tree).eval
	}
	whole, from, to := b.build(n.Node), bound(n.From, 0), bound(n.To, maxWork)
	return node{isText: whole.isText, eval: func(s *Scope) datum {
		return s.slice(whole.operand(s), from(s).whole(), to(s).whole())
	}}
}

// slice cuts a list by elements and text by characters.
func (s *Scope) slice(d datum, from, to int) datum {
	if d.kind == kindNull {
		return d
	}
	if d.kind == kindList {
		items := slices.Collect(s.elements(d))
		from, to = clampRange(from, to, len(items))
		return s.list(items[from:to])
	}
	whole := d.scalarText()
	s.spend(len(whole))
	from, to = clampRange(from, to, utf8.RuneCountInString(whole))
	rest := skipCharacters(whole, from)
	return text(rest[:len(rest)-len(skipCharacters(rest, to-from))])
}

func clampRange(from, to, length int) (start, end int) {
	clamp := func(i int) int {
		if i < 0 {
			i += length
		}
		return min(max(i, 0), length)
	}
	return min(clamp(from), clamp(to)), clamp(to)
}

func skipCharacters(s string, n int) string {
	for ; n > 0; n-- {
		_, size := utf8.DecodeRuneInString(s)
		s = s[size:]
	}
	return s
}
