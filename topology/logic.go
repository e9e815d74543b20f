package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/topology/plan"
)

// logicOf digests the settings that decide a stage's outputs, as they are written: the values of
// variables may be secret, and stay out.
func logicOf(stage *node) string {
	digest := sha256.New()
	for _, name := range []string{"key", "state", "order", "steps", "sinks"} {
		stage.get(name).outline(digest)
	}
	stage.get("source").get("tombstones").outline(digest)
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// outline writes what n says, whatever its layout, quotes and comments.
func (n *node) outline(w io.Writer) {
	if n != nil {
		_, _ = fmt.Fprintf(w, "%q%q", n.name, strings.TrimSpace(n.raw))
		for _, child := range n.children {
			child.outline(w)
		}
	}
	_, _ = io.WriteString(w, ";")
}

// findFedTopics tells each stage which of its outputs stay within the topology.
func findFedTopics(stages []*plan.Stage) {
	isRead := map[string]bool{}
	for _, stage := range stages {
		for _, topic := range stage.Sources {
			isRead[topic] = true
		}
	}
	for _, stage := range stages {
		for _, sink := range stage.Rules.AllSinks() {
			if isRead[sink.Topic] && !slices.Contains(stage.FedTopics, sink.Topic) {
				stage.FedTopics = append(stage.FedTopics, sink.Topic)
			}
		}
		if len(stage.FedTopics) == 0 {
			stage.Logic = ""
		}
	}
}
