package setting

import (
	"regexp"
	"slices"
	"strings"
)

// variable matches $$, ${NAME}, ${NAME:-default}, and finally a ${ that starts no variable.
var variable = regexp.MustCompile(`\$\$|\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}|\$\{`)

// HasVariables reports that the node, or anything below it, has a variable.
func (n *Node) HasVariables() bool {
	if n == nil || n.File.Env == nil {
		return false
	}
	return strings.Contains(strings.ReplaceAll(n.Raw, "$$", ""), "${") || slices.ContainsFunc(n.Children, (*Node).HasVariables)
}

// bareVariable matches a variable as shells and Kubernetes also write it, which is not one here.
var bareVariable = regexp.MustCompile(`(^|[^$])\$\(?[A-Za-z_]|^%\w+%`)

// Text returns a scalar with its variables put in. If it cannot, it has reported why.
func (n *Node) Text(want string) (string, bool) { return n.textAs(plainText, want) }

func (n *Node) textAs(language language, want string) (string, bool) {
	if !n.Is(Scalar, want) {
		return "", false
	}
	if n.File.Env == nil {
		return n.Raw, true
	}
	return n.expand(language, n.File.Env)
}

// expand makes one pass, so a variable's value is never searched for variables.
func (n *Node) expand(language language, env func(string) (string, bool)) (text string, ok bool) {
	out, done, ok := splicer{language: language}, 0, true
	for _, at := range variable.FindAllStringIndex(n.Raw, -1) {
		out.write(n.Raw[done:at[0]])
		done = at[1]
		switch match := n.Raw[at[0]:at[1]]; match {
		case "$$":
			out.write("$")
		case "${":
			n.Problem(n.Name+" has a malformed variable", "write ${NAME} or ${NAME:-default}, or $$ for a dollar sign")
			return "", false
		default:
			ok = n.putVariable(&out, match[len("${"):len(match)-len("}")], env) && ok
		}
	}
	out.write(n.Raw[done:])
	return string(out.text), ok
}

func (n *Node) putVariable(out *splicer, reference string, env func(string) (string, bool)) bool {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value, set := env(name)
	if value == "" && hasFallback {
		out.write(fallback) // The file's author wrote it for this place, so it is not escaped.
		return true
	}
	if !set && !n.File.IgnoreUnset {
		n.Problem("the variable "+name+" is not set", "set it, or give a default with ${"+name+":-default}")
	}
	out.writeValue(value)
	return set
}
