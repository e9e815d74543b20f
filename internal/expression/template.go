package expression

import (
	"fmt"
	"strings"

	"github.com/expr-lang/expr/parser"
)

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
