package topology

import (
	"slices"

	"github.com/eosproc/eosproc/processor/steps"
)

// noteSecrets tells the compiler where a variable's value or a service's reply can come to rest, other
// than by a set or map step, so that the errors of expressions that read those places show no data.
func (s *stageBuilder) noteSecrets(stage *node) {
	s.compiler.NoteWrite(s.rules.Key, "key")
	for _, field := range stage.get("state").all(mappingNode) {
		if field.holdsVariables() {
			s.compiler.NoteSecret("state", field.name)
		}
	}
	for _, step := range stage.get("steps").all(listNode) {
		if step.get("transitions").get("states").holdsVariables() {
			s.compiler.NoteSecret("state", steps.StatusField)
		}
		if step.get("handler") != nil { // it may call a service, and keep the reply anywhere
			s.compiler.NoteSecret("state")
			s.compiler.NoteSecret("value")
		}
	}
}

// holdsVariables reports whether n, or anything below it, has a variable.
func (n *node) holdsVariables() bool {
	return n != nil && (n.hasVariables() || slices.ContainsFunc(n.children, (*node).holdsVariables))
}
