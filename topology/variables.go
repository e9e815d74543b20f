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

// bareVariable matches a variable as shells and Kubernetes also write it, which is not one here.
var bareVariable = regexp.MustCompile(`(^|[^$])\$\(?[A-Za-z_]|^%\w+%`)

// text returns a scalar with its variables put in. If it cannot, it has reported why.
func (n *node) text(want string) (string, bool) { return n.textAs(plainText, want) }

func (n *node) textAs(language language, want string) (string, bool) {
	if !n.is(scalarNode, want) {
		return "", false
	}
	if n.doc.env == nil {
		return n.raw, true
	}
	return n.expand(language, n.doc.env)
}

// expand makes one pass, so a variable's value is never searched for variables.
func (n *node) expand(language language, env func(string) (string, bool)) (text string, ok bool) {
	out, done, ok := splicer{language: language}, 0, true
	for _, at := range variable.FindAllStringIndex(n.raw, -1) {
		out.write(n.raw[done:at[0]])
		done = at[1]
		switch match := n.raw[at[0]:at[1]]; match {
		case "$$":
			out.write("$")
		case "${":
			n.problem(n.name+" has a malformed variable", "write ${NAME} or ${NAME:-default}, or $$ for a dollar sign")
			return "", false
		default:
			ok = n.putVariable(&out, match[len("${"):len(match)-len("}")], env) && ok
		}
	}
	out.write(n.raw[done:])
	return string(out.text), ok
}

func (n *node) putVariable(out *splicer, reference string, env func(string) (string, bool)) bool {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value, set := env(name)
	if value == "" && hasFallback {
		out.write(fallback) // the file's author wrote it for its place
		return true
	}
	if !set && !n.doc.unsetIsFine {
		n.problem("the variable "+name+" is not set", "set it, or give a default with ${"+name+":-default}")
	}
	out.writeValue(value)
	return set
}
