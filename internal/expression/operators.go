package expression

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

var synonyms = map[string]string{"&&": "and", "||": "or", "!": "not", "^": "**"}

func operatorName(operator string) string {
	if name, ok := synonyms[operator]; ok {
		return name
	}
	return operator
}

func unaryNode(operator string, operand node) node {
	x := operand.eval
	switch operator {
	case "-":
		return node{eval: func(s *Scope) datum { return negate(operand.needed(s, "a number").number()) }}
	case "+":
		return node{eval: func(s *Scope) datum { return operand.needed(s, "a number").number() }}
	}
	return node{eval: func(s *Scope) datum { return boolean(!x(s).truth()) }}
}

var (
	arithmetic = map[string]func(a, b datum) datum{"-": subtract, "*": multiply, "/": divide, "%": remainder, "**": power}
	textTests  = map[string]func(s, part string) bool{
		"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
	}
	// orderings gives the result when the left side is less, equal and greater.
	orderings = map[string][3]bool{
		"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
	}
)

func (b *builder) binary(n *ast.BinaryNode) node {
	operator := operatorName(n.Operator)
	if operator != "+" && operator != "??" {
		defer b.inspect()()
	}
	left, right := b.build(n.Left), b.build(n.Right)
	b.at = n.Location().From
	if operator == "+" {
		return plusNode(left, right)
	}
	return node{asIs: operator == "??" && left.asIs && right.asIs, eval: binaryEval(operator, left, right)}
}

func binaryEval(operator string, left, right node) func(*Scope) datum {
	x, y := left.eval, right.eval
	if op, ok := arithmetic[operator]; ok {
		return func(s *Scope) datum {
			return op(left.needed(s, "a number").number(), right.needed(s, "a number").number())
		}
	}
	if results, ok := orderings[operator]; ok {
		return func(s *Scope) datum { return boolean(results[compare(x(s), y(s))+1]) }
	}
	if test, ok := textTests[operator]; ok {
		return func(s *Scope) datum { return s.testText(test, x(s), y(s)) }
	}
	switch operator {
	case "and":
		return func(s *Scope) datum { return boolean(x(s).truth() && y(s).truth()) }
	case "or":
		return func(s *Scope) datum { return boolean(x(s).truth() || y(s).truth()) }
	case "==", "!=":
		want := operator == "=="
		return func(s *Scope) datum { return boolean(s.equal(x(s), y(s)) == want) }
	case "??":
		return func(s *Scope) datum {
			if d := x(s); d.kind != kindNull {
				return d
			}
			return y(s)
		}
	case "in":
		return inEval(x, right)
	case "matches":
		test := matcher(right)
		return func(s *Scope) datum { return s.testText(test, x(s), y(s)) }
	case "..":
		return func(s *Scope) datum { return s.numbersBetween(x(s).whole(), y(s).whole()) }
	}
	failf("the operator %s is not available", operator)
	return nil
}

// plusNode joins if the author made a side text, and otherwise decides by the operands.
func plusNode(left, right node) node {
	if !left.isText && !right.isText {
		return node{eval: func(s *Scope) datum { return s.plus(left.needed(s, "a number"), right.needed(s, "a number")) }}
	}
	for _, sides := range [][2]node{{left, right}, {right, left}} {
		if literal := sides[0].constant; literal != nil && sides[0].isText && !sides[1].isText {
			if _, ok := literal.asNumber(plainSyntax); ok {
				failf("%v could be added or joined; drop its quotes to add, or write string(%[1]v) to join", *literal)
			}
		}
	}
	return node{isText: true, eval: func(s *Scope) datum { return s.join(left.needed(s, "text"), right.needed(s, "text")) }}
}

func (s *Scope) plus(a, b datum) datum {
	if a.kind != kindText || b.kind != kindText {
		return add(a.number(), b.number())
	}
	_, aIsNumber := a.asNumber(plainSyntax)
	if _, bIsNumber := b.asNumber(plainSyntax); aIsNumber && bIsNumber {
		failf("%v and %v could be added or joined; write number(x) to add, or string(x) to join", a, b)
	}
	return s.join(a, b)
}

func (s *Scope) join(a, b datum) datum {
	if s.naming {
		a, b = s.respelled(a), s.respelled(b)
	}
	s.spend(len(a.s) + len(b.s))
	return text(a.scalarText() + b.scalarText())
}

// compare orders numbers, quoted or not, by size, and other text by its bytes.
func compare(a, b datum) int {
	if a.kind != kindText || b.kind != kindText {
		if a.kind == kindNull || b.kind == kindNull {
			failf("cannot compare %v with %v: one side is %w; give it a default with ??", a, b, ErrMissing)
		}
		return compareNumbers(a.number(), b.number())
	}
	x, aIsNumber := a.asNumber(plainSyntax)
	if y, bIsNumber := b.asNumber(plainSyntax); aIsNumber && bIsNumber {
		return compareNumbers(x, y)
	}
	return strings.Compare(a.text(), b.text())
}

func (s *Scope) equal(a, b datum) bool {
	switch {
	case a.kind == kindText && b.kind == kindText:
		return a.text() == b.text()
	case a.kind == kindNull || b.kind == kindNull:
		return a.kind == b.kind
	case a.kind == kindNumber || b.kind == kindNumber:
		x, aIsNumber := a.asNumber(numberSyntax)
		y, bIsNumber := b.asNumber(numberSyntax)
		return aIsNumber && bIsNumber && compareNumbers(x, y) == 0
	case a.kind == kindBool || b.kind == kindBool:
		x, aIsBool := a.asBool()
		y, bIsBool := b.asBool()
		return aIsBool && bIsBool && x == y
	case a.kind != b.kind:
		return false
	}
	return a.s == b.s || s.equalParts(a, b)
}

func (s *Scope) equalParts(a, b datum) bool {
	if a.kind == kindList {
		return slices.EqualFunc(slices.Collect(s.elements(a)), slices.Collect(s.elements(b)), s.equal)
	}
	x, y := s.members(a), s.members(b)
	return len(x.names) == len(y.names) && !slices.ContainsFunc(x.names, func(name string) bool {
		other, ok := y.values[name]
		return !ok || !s.equal(x.values[name], other)
	})
}

func inEval(x func(*Scope) datum, right node) func(*Scope) datum {
	if len(right.items) == 0 {
		return func(s *Scope) datum { return boolean(s.has(x(s), right.eval(s))) }
	}
	return func(s *Scope) datum {
		wanted := x(s)
		for i := range right.items {
			if s.equal(wanted, right.items[i].eval(s)) {
				return boolean(true)
			}
		}
		return boolean(false)
	}
}

// has reports whether wanted is an element of a list, or a name in an object.
func (s *Scope) has(wanted, in datum) (found bool) {
	if in.kind != kindObject {
		s.eachElement(in, func(item datum) bool {
			found = s.equal(wanted, item)
			return !found
		})
	} else if wanted.kind != kindNull {
		wantedName := wanted.scalarText()
		s.eachMember(in, func(name string, _ datum) { found = found || name == wantedName })
	}
	return found
}

func (s *Scope) testText(test func(s, part string) bool, a, b datum) datum {
	s.spend(len(a.s))
	return boolean(a.kind != kindNull && b.kind != kindNull && test(a.scalarText(), b.scalarText()))
}

func matcher(pattern node) func(s, pattern string) bool {
	if pattern.constant == nil {
		return func(s, pattern string) bool { return compilePattern(pattern).MatchString(s) }
	}
	compiled := compilePattern(pattern.constant.scalarText())
	return func(s, _ string) bool { return compiled.MatchString(s) }
}

func compilePattern(pattern string) *regexp.Regexp {
	const maxPatternBytes = 4096
	if len(pattern) > maxPatternBytes {
		failf("the pattern %v is longer than %d bytes", text(pattern), public{maxPatternBytes})
	}
	compiled, err := regexp.Compile(pattern)
	if wrong, ok := errors.AsType[*syntax.Error](err); ok {
		failf("error parsing regexp: %s: `%s`", public{wrong.Code}, printable(shorten(wrong.Expr, 80)))
	}
	return must(compiled, err)
}

func (s *Scope) numbersBetween(from, to int) datum {
	const maxRange = 1_000_000
	if from > to {
		return s.list(nil)
	}
	if uint(to-from) >= maxRange {
		failf("the range %d..%d has more than %d numbers; compare with <= instead", from, to, public{maxRange})
	}
	numbers := make([]datum, to-from+1)
	for i := range numbers {
		numbers[i] = integer(from + i)
	}
	return s.list(numbers)
}
