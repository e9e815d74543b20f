package setting

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/eosproc/eosproc/internal/record"
)

// AppendLiteral appends a value as JSON. Numbers keep their digits.
func AppendLiteral(dst []byte, n *Node) []byte {
	switch n.Kind {
	case Scalar:
		return appendScalar(dst, n)
	case List:
		return append(appendChildren(append(dst, '['), n), ']')
	case Mapping:
		return append(appendChildren(append(dst, '{'), n), '}')
	default:
		return append(dst, "null"...)
	}
}

func appendChildren(dst []byte, n *Node) []byte {
	for i, child := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Mapping {
			dst = append(record.AppendQuoted(dst, child.Name), ':')
		}
		dst = AppendLiteral(dst, child)
	}
	return dst
}

// yamlNumber matches what YAML readers take for a number, which is more than JSON allows.
var yamlNumber = regexp.MustCompile(`(?i)^[-+]?((\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?|0x[\da-f]+|0o[0-7]+|0b[01]+|\.inf|\.nan)$`)

func appendScalar(dst []byte, n *Node) []byte {
	text, _ := n.Text("a value")
	switch lower := strings.ToLower(text); {
	case !n.Unquoted:
	case lower == "true" || lower == "false" || lower == "null":
		return append(dst, lower...)
	case yamlNumber.MatchString(text):
		if !json.Valid([]byte(text)) {
			n.Invalid("write a number in plain decimal, such as 7 or 0.5, or put quotes around text")
		}
		return append(dst, text...)
	}
	return record.AppendQuoted(dst, text)
}
