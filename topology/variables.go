package topology

import (
	"regexp"
	"strings"
)

// variable matches $$, ${NAME}, ${NAME:-default}, and last a ${ that starts neither.
var variable = regexp.MustCompile(`\$\$|\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}|\$\{`)

func (n *node) hasVariables() bool {
	return n.doc.env != nil && strings.Contains(strings.ReplaceAll(n.raw, "$$", ""), "${")
}

// text returns a scalar with its variables put in. If it cannot, it has reported why.
func (n *node) text(want string) (string, bool) {
	if !n.is(scalarNode, want) {
		return "", false
	}
	if n.doc.env == nil {
		return n.raw, true
	}
	return n.expand(n.doc.env)
}

// expand makes one pass, so a variable's value is never searched for variables.
func (n *node) expand(env func(string) (string, bool)) (text string, ok bool) {
	ok, malformed := true, false
	text = variable.ReplaceAllStringFunc(n.raw, func(match string) string {
		switch {
		case match == "$$" || malformed:
			return "$"
		case match == "${":
			n.problem(n.name+" has a malformed variable", "write ${NAME} or ${NAME:-default}, or $$ for a dollar sign")
			ok, malformed = false, true
			return ""
		}
		name, fallback, hasFallback := strings.Cut(match[len("${"):len(match)-len("}")], ":-")
		value, set := env(name)
		if value == "" && hasFallback {
			return fallback
		}
		if !set && !n.doc.unsetIsFine {
			n.problem("the variable "+name+" is not set", "set it, or give a default with ${"+name+":-default}")
		}
		ok = ok && set
		return value
	})
	return text, ok
}
