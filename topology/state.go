package topology

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/internal/steps"
)

// findStateNames looks ahead, because a step may read what a later step wrote for an earlier record.
func (s *stageBuilder) findStateNames(stage *node) {
	fields := slices.Clone(stage.get("state").all(mappingNode))
	for _, step := range stage.get("steps").all(listNode) {
		fields = append(fields, step.get("set").all(mappingNode)...)
		if step.get("transitions") != nil {
			s.names.State = append(s.names.State, steps.StatusField)
		}
		s.names.AnyState = s.names.AnyState || step.get("handler") != nil
	}
	for _, f := range fields {
		if strings.HasPrefix(f.name, steps.ReservedPrefix) {
			f.keyProblem("state names that start with "+steps.ReservedPrefix+" are reserved", "choose another name")
		}
		s.names.State = append(s.names.State, f.name)
	}
	slices.Sort(s.names.State)
	if s.names.State = slices.Compact(s.names.State); len(s.names.State) > maxEntries {
		stage.keyProblem("the stage has more than 1,000 state fields", "group them in mappings")
		s.names.State, s.names.AnyState = nil, true
	}
}

func (s *stageBuilder) firstValues() shape {
	return mapOf("a mapping such as {balance: 0}", func() shape {
		return shape{anyValue, func(n *node) { s.addFirstValue(n.name, appendLiteral(nil, n)) }}
	})
}

// addFirstValue appends in place: name must be new.
func (s *stageBuilder) addFirstValue(name string, value []byte) {
	s.rules.State = record.State(nil).With(s.rules.State, name, value)
}

// appendLiteral appends a YAML value as JSON. Numbers keep their digits.
func appendLiteral(dst []byte, n *node) []byte {
	switch n.kind {
	case scalarNode:
		return appendScalar(dst, n)
	case listNode:
		return append(appendChildren(append(dst, '['), n), ']')
	case mappingNode:
		return append(appendChildren(append(dst, '{'), n), '}')
	default:
		return append(dst, "null"...)
	}
}

func appendChildren(dst []byte, n *node) []byte {
	for i, child := range n.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.kind == mappingNode {
			dst = append(steps.AppendString(dst, child.name), ':')
		}
		dst = appendLiteral(dst, child)
	}
	return dst
}

// yamlNumber matches what YAML readers take for a number, which is more than JSON allows.
var yamlNumber = regexp.MustCompile(`(?i)^[-+]?((\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?|0x[\da-f]+|0o[0-7]+|0b[01]+|\.inf|\.nan)$`)

func appendScalar(dst []byte, n *node) []byte {
	text, _ := n.text("a value")
	switch lower := strings.ToLower(text); {
	case !n.plain:
	case lower == "true" || lower == "false" || lower == "null":
		return append(dst, lower...)
	case yamlNumber.MatchString(text):
		if !json.Valid([]byte(text)) {
			n.invalid("write a number in plain decimal, such as 7 or 0.5, or put quotes around text")
		}
		return append(dst, text...)
	}
	return steps.AppendString(dst, text)
}
