package expression

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

const (
	maxSourceBytes = 1 << 16
	maxNodes       = 10_000
)

// Compiler compiles one stage's expressions, and collects the paths that they read so that a record
// is parsed once for all of them. Finish compiling before other goroutines run its programs.
type Compiler struct {
	paths      paths
	stateReads Paths
	writes     []write
}

// NewCompiler returns a compiler for one stage.
func NewCompiler() *Compiler { return &Compiler{} }

// ReadsState reports whether an expression compiled so far may read this field of the state.
func (c *Compiler) ReadsState(field string) bool { return c.stateReads.Overlap(field) }

// Names says what an expression may mention beyond the record.
type Names struct {
	State    []string // the state's fields; with none and no AnyState, `state` is not available
	AnyState bool     // any field is allowed
	Bound    []string // names for Scope.Bind
	InTurn   bool     // it runs in the record's turn, where steps may have changed the value
}

// Compile compiles one expression. An error is one line, and gives the column.
func (c *Compiler) Compile(source string, names Names) (*Program, error) {
	return c.compile("", source, names)
}

// compile counts columns from the start of before, the text that precedes source.
func (c *Compiler) compile(before, source string, names Names) (_ *Program, err error) {
	if strings.TrimSpace(source) == "" {
		return nil, located(before, "the expression is empty; write one such as value.id")
	}
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxSourceBytes)
	}
	b := builder{compiler: c, source: []rune(source), names: names, program: &Program{source: source, paths: &c.paths, compiler: c, inTurn: names.InTurn}}
	defer func() {
		if cause := recover(); cause != nil {
			err = located(before+string(b.source[:min(b.at, len(b.source))]), recovered(cause, showAll).Error())
		}
	}()
	tree := b.parse(source)
	b.program.root = b.build(tree)
	b.program.canonical = b.canonical(tree)
	return b.program, nil
}

func located(before, message string) error {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	place := fmt.Sprintf("column %d", utf8.RuneCountInString(line)+1)
	if breaks := strings.Count(before, "\n"); breaks > 0 {
		place = fmt.Sprintf("line %d, %s", breaks+1, place)
	}
	return fmt.Errorf("%s: %s", place, printable(shorten(message, 400)))
}

// Part is a piece of a template: either Text or a Program.
type Part struct {
	Text    string
	Program *Program
}

// Template compiles text with {{ EXPR }} in it.
func (c *Compiler) Template(text string, names Names) ([]Part, error) {
	if len(text) > maxSourceBytes {
		return nil, fmt.Errorf("the text is longer than %d bytes", maxSourceBytes)
	}
	var parts []Part
	for rest := text; rest != ""; {
		literal, inside, found := strings.Cut(rest, "{{")
		if literal != "" {
			parts = append(parts, Part{Text: literal})
		}
		if !found {
			break
		}
		start, end := len(text)-len(inside), closingBraces(inside)
		if end < 0 {
			return nil, located(text[:start-2], "this {{ has no closing }}")
		}
		program, err := c.compile(text[:start], inside[:end], names)
		if err != nil {
			return nil, err
		}
		program.source = strings.TrimSpace(program.source)
		parts, rest = append(parts, Part{Program: program}), inside[end+2:]
	}
	return parts, nil
}

// closingBraces finds the }} that ends an expression, which may have some of its own. If no choice
// parses it takes the first, for the error.
func closingBraces(s string) int {
	const maxTries = 32
	for from, try := 0, 0; try < maxTries; try++ {
		i := strings.Index(s[from:], "}}")
		if i < 0 {
			break
		}
		if _, err := parser.Parse(s[:from+i]); err == nil {
			return from + i
		}
		from += i + 1
	}
	return strings.Index(s, "}}")
}

// builder turns one syntax tree into nodes.
type builder struct {
	compiler *Compiler
	source   []rune
	names    Names
	program  *Program
	locals   []string // by their index in Scope.locals
	at       int      // where in source a failure is reported
	nodes    int

	inspecting bool            // see inspect
	literals   int             // built so far
	known      map[string]node // parts to take from elsewhere, by their canonical form; see Edit
}

func (b *builder) parse(source string) ast.Node {
	tree, err := parser.Parse(source)
	var syntax *file.Error
	if errors.As(err, &syntax) {
		b.at = max(syntax.From, 0)
		failf("%s%s", syntax.Message, syntaxHint(syntax.Message, source))
	}
	check(err)
	return tree.Node
}

const pathHint = "a path starts with value, as in value.orderNo"

var (
	capitalOperator = regexp.MustCompile(`\b(AND|And|OR|Or|NOT|Not|IN|In)\b`)
	quotedText      = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
)

func syntaxHint(message, source string) string {
	switch {
	case strings.Contains(message, "value out of range"):
		return `; write a number this large as number("...")`
	case strings.Contains(message, `Operator("=")`):
		return "; compare with =="
	case strings.Contains(message, `Operator(":")`) && strings.Contains(source, "map("):
		return "; an object in a loop needs round brackets, as in map(list, ({a: .b}))"
	case strings.HasPrefix(strings.TrimSpace(source), "{{"):
		return "; this setting is an expression, so leave out the {{ }}"
	case strings.Contains(message, `Operator(".")`):
		return "; " + pathHint
	}
	if word := capitalOperator.FindString(quotedText.ReplaceAllString(source, " ")); word != "" {
		return "; write " + strings.ToLower(word) + ", in lower case"
	}
	return ""
}

func (b *builder) failAt(n ast.Node, format string, args ...any) {
	b.at = n.Location().From
	failf(format, args...)
}

func (b *builder) build(tree ast.Node) node {
	if b.nodes++; b.nodes > maxNodes {
		b.failAt(tree, "the expression has more than %d parts", maxNodes)
	}
	if d, ok := b.literal(tree); ok {
		b.literals++
		return constantNode(d)
	}
	if b.known != nil {
		if n, ok := b.known[b.canonical(tree)]; ok {
			return n
		}
	}
	switch n := tree.(type) {
	case *ast.IdentifierNode, *ast.MemberNode:
		return b.access(n)
	case *ast.ChainNode:
		return b.build(n.Node)
	case *ast.PointerNode:
		return b.pointer(n)
	case *ast.SliceNode:
		return b.slice(n)
	case *ast.UnaryNode:
		return unaryNode(n.Operator, b.build(n.Node))
	case *ast.BinaryNode:
		return b.binary(n)
	case *ast.ConditionalNode:
		return b.conditional(n)
	case *ast.VariableDeclaratorNode:
		return b.let(n)
	case *ast.ArrayNode:
		return listNode(mapSlice(n.Nodes, b.part))
	case *ast.MapNode:
		return b.object(n)
	case *ast.BuiltinNode:
		return b.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return b.call(n, callee.Value, n.Arguments)
		}
		b.failAt(n, "values have no methods; write a function such as upper(x), or an operator such as x startsWith y")
	case *ast.PredicateNode:
		return b.build(n.Node)
	}
	b.failAt(tree, "expected one expression; only let may come before a semicolon")
	return node{}
}

func (b *builder) literal(tree ast.Node) (datum, bool) {
	switch n := tree.(type) {
	case *ast.NilNode:
		return explicitNull, true
	case *ast.IdentifierNode:
		return explicitNull, n.Value == "null"
	case *ast.BoolNode:
		return boolean(n.Value), true
	case *ast.StringNode:
		return text(n.Value), true
	case *ast.BytesNode:
		return text(string(n.Value)), true
	case *ast.IntegerNode:
		return integer(n.Value), true
	case *ast.FloatNode: // n.Value is already rounded, so read the digits again
		b.at = n.Location().From
		return text(strings.ReplaceAll(string(b.source[b.at:n.Location().To]), "_", "")).number(), true
	}
	return datum{}, false
}

func (b *builder) conditional(n *ast.ConditionalNode) node {
	if n.Cond == n.Exp1 {
		b.failAt(n.Cond, "write a ?? b for a default, in place of a ?: b")
	}
	done := b.inspect()
	condition := b.build(n.Cond).eval
	done()
	then, otherwise := b.build(n.Exp1), b.build(n.Exp2)
	return node{isText: then.isText && otherwise.isText, asIs: then.asIs && otherwise.asIs, eval: func(s *Scope) datum {
		if condition(s).truth() {
			return then.eval(s)
		}
		return otherwise.eval(s)
	}}
}

// buildWith builds tree with more local names, and returns the index of the first.
func (b *builder) buildWith(build func(ast.Node) node, tree ast.Node, names ...string) (n node, slot int) {
	slot = len(b.locals)
	b.locals = append(b.locals, names...)
	n = build(tree)
	b.locals = b.locals[:slot]
	return n, slot
}

func (b *builder) let(n *ast.VariableDeclaratorNode) node {
	value := b.build(n.Value).eval
	body, slot := b.buildWith(b.build, n.Expr, n.Name)
	return node{isText: body.isText, asIs: body.asIs, eval: func(s *Scope) datum {
		d := value(s)
		s.locals = append(s.locals[:slot], d)
		return body.eval(s)
	}}
}

func (b *builder) object(n *ast.MapNode) node {
	var names []string
	var values []node
	seen := map[string]bool{}
	for _, tree := range n.Pairs {
		pair := tree.(*ast.PairNode)
		name, ok := b.literal(pair.Key)
		if !ok {
			b.failAt(pair.Key, "a field's name must be fixed; for a computed one write fromPairs([[name, x]])")
		}
		if seen[name.text()] {
			b.failAt(pair, "the field %v is given twice", name)
		}
		seen[name.text()] = true
		names, values = append(names, name.text()), append(values, b.part(pair.Value))
	}
	return objectNode(names, values)
}
