package expression

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// canonicalText escapes all but ASCII, since what counts as printable changes with Unicode's version.
func canonicalText(s string) string { return strconv.QuoteToASCII(s) }

// canonical prints a tree that build has accepted. The parser's own printer is free to change between
// its releases, and this one is not.
func (b *builder) canonical(tree ast.Node) string {
	if tree == nil {
		return ""
	}
	if d, ok := b.literal(tree); ok {
		if d.kind == kindText {
			return canonicalText(d.s)
		}
		return d.text()
	}
	switch n := tree.(type) {
	case *ast.IdentifierNode:
		return n.Value
	case *ast.PointerNode:
		return "#" + n.Name
	case *ast.ChainNode:
		return b.canonical(n.Node)
	case *ast.PredicateNode:
		return b.canonical(n.Node)
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok && plainName.MatchString(name.Value) {
			return b.canonical(n.Node) + "." + name.Value
		}
		return b.canonical(n.Node) + "[" + b.canonical(n.Property) + "]"
	case *ast.SliceNode:
		return b.canonical(n.Node) + "[" + b.canonical(n.From) + ":" + b.canonical(n.To) + "]"
	case *ast.UnaryNode:
		return "(" + operatorName(n.Operator) + " " + b.canonical(n.Node) + ")"
	case *ast.BinaryNode:
		return "(" + b.canonical(n.Left) + " " + operatorName(n.Operator) + " " + b.canonical(n.Right) + ")"
	case *ast.ConditionalNode:
		return "(" + b.canonical(n.Cond) + " ? " + b.canonical(n.Exp1) + " : " + b.canonical(n.Exp2) + ")"
	case *ast.VariableDeclaratorNode:
		return "(let " + n.Name + " = " + b.canonical(n.Value) + "; " + b.canonical(n.Expr) + ")"
	case *ast.ArrayNode:
		return "[" + b.canonicalList(n.Nodes) + "]"
	case *ast.MapNode:
		return "{" + b.canonicalList(n.Pairs) + "}"
	case *ast.PairNode:
		return b.canonical(n.Key) + ": " + b.canonical(n.Value)
	case *ast.BuiltinNode:
		return n.Name + "(" + b.canonicalList(n.Arguments) + ")"
	case *ast.CallNode:
		return b.canonical(n.Callee) + "(" + b.canonicalList(n.Arguments) + ")"
	}
	b.failAt(tree, "this form of expression is not available")
	return ""
}

func (b *builder) canonicalList(trees []ast.Node) string {
	return strings.Join(mapSlice(trees, b.canonical), ", ")
}

// WithoutNullDefaults turns each (x ?? null) of a canonical form into x. Such a default changes the result
// for no record that had one, so an edit that adds it keeps the meaning of a key or an identity.
//
// It works on text because the journal holds only that, and a few canonical forms do not parse again.
func WithoutNullDefaults(canonical string) string {
	const nullDefault = " ?? null)"
	var out []byte
	var opened []int
	for rest := canonical; rest != ""; {
		token := rest[:1]
		if quoted, err := strconv.QuotedPrefix(rest); err == nil && token == `"` {
			token = quoted
		}
		switch last := len(opened) - 1; {
		case token == "(":
			opened = append(opened, len(out))
		case token == ")" && last >= 0:
			opened = opened[:last]
		case strings.HasPrefix(rest, nullDefault) && last >= 0:
			out = slices.Delete(out, opened[last], opened[last]+1)
			opened, rest = opened[:last], rest[len(nullDefault):]
			continue
		}
		out, rest = append(out, token...), rest[len(token):]
	}
	return string(out)
}
