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

// language is how a setting is read once its variables are in.
type language int

const (
	plainText language = iota
	expressionText
	templateText // This is plain text with {{ EXPR }} in it.
)

// splicer joins a setting's text and its variables. It follows the quotes of expressions, so that a value
// inside a string literal cannot end it.
type splicer struct {
	language language
	text     []byte

	// braces counts the braces that are open in a template, including the two of {{.
	braces int
	// closer is what ends the literal or comment that is open, if one is.
	closer string
	// escaped is set if the literal's last byte is a backslash that starts an escape.
	escaped bool
	// last is the previous byte, or 0 if that byte opened or closed a literal or comment.
	last byte
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

func (s *splicer) writeValue(value string) {
	switch s.closer {
	case `"`, `'`:
		value = strings.ReplaceAll(literalEscapes.Replace(value), s.closer, `\`+s.closer)
		if s.escaped { // The backslash in "DOMAIN\${USER}" must not escape the value's first byte.
			value = `\` + value
		}
	case "`":
		value = strings.ReplaceAll(value, "`", "``")
	}
	s.write(value)
}

func (s *splicer) write(text string) {
	s.text = append(s.text, text...)
	if s.language == plainText {
		return
	}
	for _, c := range []byte(text) {
		pair, before := string([]byte{s.last, c}), s.closer
		switch {
		case s.closer != "":
			s.inLiteral(pair)
		case s.language == expressionText || s.braces > 0:
			s.inCode(pair)
		case pair == "{{":
			s.braces = 2
		}
		if s.last = c; s.closer != before {
			s.last = 0
		}
	}
}

func (s *splicer) inLiteral(pair string) {
	switch {
	case s.escaped:
		s.escaped = false
	case pair[1] == '\\':
		s.escaped = s.closer == `"` || s.closer == `'`
	case strings.HasSuffix(pair, s.closer):
		s.closer = ""
	}
}

func (s *splicer) inCode(pair string) {
	switch c := pair[1:]; {
	case strings.ContainsAny(c, "\"'`"):
		s.closer = c
	case pair == "//":
		s.closer = "\n"
	case pair == "/*":
		s.closer = "*/"
	case c == "{":
		s.braces++
	case c == "}":
		s.braces--
	}
}
