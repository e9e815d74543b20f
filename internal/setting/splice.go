package setting

import "strings"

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
