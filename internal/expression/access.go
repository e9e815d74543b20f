package expression

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/eosproc/eosproc/internal/suggest"
)

var recordFields = map[string]func(*Scope) datum{
	"key":       func(s *Scope) datum { return textOrNull(s.Key) },
	"headers":   (*Scope).allHeaders,
	"timestamp": func(s *Scope) datum { return integer(s.Record.Timestamp) },
	"topic":     func(s *Scope) datum { return text(s.Record.Topic) },
	"partition": func(s *Scope) datum { return integer(s.Record.Partition) },
	"offset":    func(s *Scope) datum { return integer(s.Record.Offset) },
}

// splitAccess takes a.b[c] apart into a and its steps.
func splitAccess(tree ast.Node) (base ast.Node, steps []ast.Node) {
	for {
		switch n := tree.(type) {
		case *ast.ChainNode:
			tree = n.Node
		case *ast.MemberNode:
			tree, steps = n.Node, append(steps, n.Property)
		default:
			slices.Reverse(steps)
			return tree, steps
		}
	}
}

// fixedNames is the leading steps that are known when compiling.
func fixedNames(steps []ast.Node) (names []string) {
	for _, step := range steps {
		name, ok := step.(*ast.StringNode)
		if !ok {
			break
		}
		names = append(names, name.Value)
	}
	return names
}

func (b *builder) access(tree ast.Node) node {
	var n node
	base, steps := splitAccess(tree)
	if name, ok := base.(*ast.IdentifierNode); ok && name.Value != "null" {
		n.eval, steps = b.name(name, steps)
	} else {
		n = b.build(base)
	}
	for _, step := range steps {
		from, at := n.eval, b.build(step).eval
		n = node{eval: func(s *Scope) datum { return s.get(from(s), at(s)) }}
	}
	n.name = func() string { return b.shown(tree) }
	return n
}

// shown is a part of the expression as an error names it, unless that could give a secret away.
func (b *builder) shown(tree ast.Node) string {
	if b.program.concealed {
		return "it"
	}
	own := builder{source: b.source} // goroutines share b by now
	return shorten(own.canonical(tree), 80)
}

// name resolves a name and as many of the steps after it as it can, and returns the others.
func (b *builder) name(n *ast.IdentifierNode, steps []ast.Node) (func(*Scope) datum, []ast.Node) {
	name := n.Value
	if local := b.local(name); local != nil {
		return local, steps
	}
	b.program.varies = true
	switch {
	case name == "value":
		b.program.usesValue = true
		names, tree := fixedNames(steps), b.program.paths
		slot := tree.want(names).slot
		return func(s *Scope) datum { return fromJSON(s.span(tree, slot)) }, steps[len(names):]
	case name == "state":
		return b.state(n, steps)
	case name == "headers" && len(steps) > 0:
		header := b.build(steps[0]).eval
		return func(s *Scope) datum { return s.header(header(s).text()) }, steps[1:]
	case recordFields[name] != nil:
		if len(fixedNames(steps)) > 0 {
			b.failAt(steps[0], "%s has no fields%s", name, fieldsHint(name))
		}
		return recordFields[name], steps
	case !slices.Contains(b.names.Bound, name):
		b.failAt(n, "%s", b.unknownName(n, len(steps) == 0))
	}
	b.program.borrows = true
	return func(s *Scope) datum { return s.bound(name) }, steps
}

func fieldsHint(name string) string {
	if name == "key" {
		return "; for a key that is JSON, write fromJSON(key).field"
	}
	return ""
}

func (b *builder) hasState() bool { return b.names.AnyState || b.names.State != nil }

func (b *builder) state(n ast.Node, steps []ast.Node) (func(*Scope) datum, []ast.Node) {
	if !b.hasState() {
		b.failAt(n, "state is not available here")
	}
	b.program.borrows = true
	names := fixedNames(steps)
	if len(names) == 0 {
		b.compiler.readsAllState = true
		return (*Scope).allState, steps
	}
	field := names[0]
	b.compiler.stateReads[field] = true
	if !b.names.AnyState && !slices.Contains(b.names.State, field) {
		b.failAt(steps[0], "unknown state field %q; %s", field,
			didYouMean(field, b.names.State, "give it a first value under the stage's state, or write it with a set step"))
	}
	return func(s *Scope) datum { return s.stateField(field) }, steps[1:]
}

func (b *builder) unknownName(n *ast.IdentifierNode, bare bool) string {
	name := n.Value
	if at := n.Location().From; at > 1 && b.source[at-1] == '-' && unicode.IsLetter(b.source[at-2]) {
		return fmt.Sprintf(`unknown name %s; a name with a dash goes in brackets, as in headers["x-%[1]s"]`, name)
	}
	if name == "$" {
		return "unknown name $; " + pathHint
	}
	if lower := strings.ToLower(name); slices.Contains([]string{"true", "false", "null", "nil"}, lower) {
		return fmt.Sprintf("unknown name %s; write %s, in lower case", name, lower)
	}
	known := slices.Concat([]string{"value"}, slices.Sorted(maps.Keys(recordFields)), b.names.Bound)
	if b.hasState() {
		known = append(known, "state")
	}
	advice := didYouMean(name, slices.Concat(known, b.locals), "the names here are "+strings.Join(known, ", ")+".")
	if bare {
		advice += fmt.Sprintf(` A field is value.%s, and text is quoted: '"%[1]s"'`, name)
	}
	return fmt.Sprintf("unknown name %s; %s", name, advice)
}

func didYouMean(word string, choices []string, otherwise string) string {
	if nearest, ok := suggest.Nearest(word, choices); ok {
		return "did you mean " + nearest + "?"
	}
	return otherwise
}

func (b *builder) local(name string) func(*Scope) datum {
	for slot, local := range slices.Backward(b.locals) {
		if local == name {
			return func(s *Scope) datum { return s.locals[slot] }
		}
	}
	return nil
}

func (b *builder) pointer(n *ast.PointerNode) node {
	local := b.local("#" + n.Name)
	if local == nil {
		b.failAt(n, "unknown name #%s; a loop has # and #index, and reduce also has #acc", n.Name)
	}
	return node{eval: local}
}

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
		return s.slice(whole.eval(s), from(s).whole(), to(s).whole())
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
