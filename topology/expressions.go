package topology

import (
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
)

// A nil program here means that a problem was reported, so the plan will never run.

func (s *stageBuilder) expression(dst **expression.Program) shape {
	return shape{anyScalar, func(n *node) { *dst = s.compile(n, s.names) }}
}

// tree is an expression, null, or a mapping or list of trees.
func (s *stageBuilder) tree(dst **expression.Program) shape {
	return shape{anyValue, func(n *node) { *dst = s.compileTree(n) }}
}

// fields is a mapping from names to trees.
func (s *stageBuilder) fields(dst *[]expression.Field) shape {
	return nonEmpty(mapOf("a mapping from names to expressions", func() shape {
		return shape{anyValue, func(n *node) { *dst = append(*dst, expression.Field{Name: n.name, Value: s.compileTree(n)}) }}
	}))
}

func (s *stageBuilder) compile(n *node, names expression.Names) *expression.Program {
	return compileText(n, expressionText, "an expression (in single quotes if it starts with [ or {)", func(source string) (*expression.Program, error) {
		program, err := s.compiler.Compile(strings.TrimSpace(source), names)
		if err == nil {
			program.SetSource(strings.TrimSpace(n.raw))
		}
		return program, err
	})
}

// compileText runs compile on a scalar, and reports its error. Such errors quote their source, so for one
// with variables it reports what is wrong when each variable is 0 instead.
func compileText[T any](n *node, language language, want string, compile func(string) (T, error)) (result T) {
	text, ok := n.textAs(language, want)
	if !ok {
		return result
	}
	compiled, err := compile(text)
	if err == nil {
		return compiled
	}
	if n.hasVariables() {
		masked, _ := n.expand(language, func(string) (string, bool) { return "0", true })
		if _, err = compile(masked); err == nil {
			n.problem(n.name+" is not valid with the values of its variables", "check them; as text in an expression, write \"${NAME}\"")
			return result
		}
	}
	message, suggestion := splitAdvice(err)
	n.problem(n.name+": "+message, suggestion)
	return result
}

// splitAdvice parts an error into what is wrong and, after its last semicolon, what to do.
func splitAdvice(err error) (message, advice string) {
	message = err.Error()
	if i := strings.LastIndex(message, "; "); i >= 0 {
		return message[:i], message[i+len("; "):]
	}
	return message, ""
}

func (s *stageBuilder) compileTree(n *node) *expression.Program {
	switch {
	case n.blank():
		n.keyProblem(n.name+" has no value", "give it an expression, or write null if you mean it")
		return nil
	case n.kind == nullNode:
		return s.builtin(n, "nil")
	case n.kind == listNode:
		return compileList(n, s.compileTree)
	case n.kind == mappingNode:
		fields := make([]expression.Field, len(n.children))
		for i, child := range n.children {
			fields[i] = expression.Field{Name: child.name, Value: s.compileTree(child)}
		}
		if !compiled(fields) {
			return nil
		}
		return expression.Object(fields)
	}
	return s.compile(n, s.names)
}

// builtin compiles an expression of our own on behalf of n.
func (s *stageBuilder) builtin(n *node, source string) *expression.Program {
	program, err := s.compiler.Compile(source, expression.Names{AnyState: true})
	if err != nil {
		n.problem(n.name+": "+err.Error(), "")
	}
	return program
}

func compileList(n *node, compile func(*node) *expression.Program) *expression.Program {
	items := make([]*expression.Program, len(n.children))
	for i, child := range n.children {
		items[i] = compile(child)
	}
	if slices.Contains(items, nil) {
		return nil
	}
	return expression.List(items)
}

func compiled(fields []expression.Field) bool {
	return !slices.ContainsFunc(fields, func(f expression.Field) bool { return f.Value == nil })
}

func usesValue(programs ...*expression.Program) bool {
	return slices.ContainsFunc(programs, func(p *expression.Program) bool { return p.Reads().Value.Any() })
}

// noteReads sets NeedsJSON if a step or sink parses the value of every released record.
func (s *stageBuilder) noteReads(when *expression.Program, readsValue bool) {
	if !s.diverted && (usesValue(when) || when == nil && readsValue) {
		s.rules.NeedsJSON = true
	}
}
