package topology

import "strings"

// language is how a setting is read once its variables are in.
type language int

const (
	plainText language = iota
	expressionText
	templateText // plain text with {{ EXPR }} in it
)

// splicer joins a setting's text and its variables. It follows the quotes of expressions, so that a value
// inside a string literal cannot end it.
type splicer struct {
	language language
	text     []byte

	braces  int    // open ones in a template, counting the {{
	closer  string // what ends the open literal or comment
	escaped bool   // a literal's last byte is a backslash that starts an escape
	last    byte   // the byte before, unless it ended a token
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

func (s *splicer) writeValue(value string) {
	switch s.closer {
	case `"`, `'`:
		value = strings.ReplaceAll(literalEscapes.Replace(value), s.closer, `\`+s.closer)
		if s.escaped { // "DOMAIN\${USER}"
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
