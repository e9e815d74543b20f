package topology

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/steps"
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

// checkStateNames finds fields that would be written in place of the one that was meant.
func (s *stageBuilder) checkStateNames(stage *node) {
	unread := func(f *node) bool { return !s.names.AnyState && !s.compiler.ReadsState(f.name) }
	var declared []string
	for _, f := range stage.get("state").all(mappingNode) {
		if declared = append(declared, f.name); strings.Contains(f.name, ".") && unread(f) {
			refuseDotted(f)
		}
	}
	if len(s.starts) > 0 {
		declared = append(declared, steps.StatusField)
	}
	for _, step := range stage.get("steps").all(listNode) {
		for _, f := range step.get("set").all(mappingNode) {
			if strings.Contains(f.name, ".") {
				refuseDotted(f)
			} else if unread(f) && !slices.Contains(declared, f.name) {
				checkSetName(f, step.get("set"), declared)
			}
		}
	}
}

func refuseDotted(f *node) {
	suggestion := "choose a name with no dot; to change a part of a field, set it to merge(state.FIELD, {part: ...})"
	if name, ok := strings.CutPrefix(f.name, "state."); ok && !strings.Contains(name, ".") {
		suggestion = didYouMean(name)
	} else if strings.HasPrefix(f.name, "value.") {
		suggestion = "use a map step to change the value"
	}
	f.keyProblem(quote(f.name)+" is a path, not the name of a state field", suggestion)
}

func checkSetName(f, set *node, declared []string) {
	for _, meant := range declared {
		if isSlip(f.name, meant) && set.get(meant) == nil {
			f.keyProblem("the state field "+quote(f.name)+" is set but never read", didYouMean(meant)+" If not, list it under state")
			return
		}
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
