package steps

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/core"
)

// identity is how the journal recognizes a step after an edit has changed its name. The journal stores digests
// of it, so a kind must never change what it puts here.
type identity struct {
	// target is what the step acts on, such as the address that it calls.
	target string
	// detail tells two steps with one target apart. It may be empty.
	detail string
}

func (b *builder) owningStep(n *setting.Node, kind string) core.OwningStep {
	return core.OwningStep{
		Name: b.step.Name, Kind: kind, Named: n.Has("name"), Replaces: b.replaces, Line: n.At.Line,
		CallsOut: b.step.Effects().CallsOut, RankedByTarget: b.namedAfter != "",
		Target: shortDigest(b.identity.target),
		Detail: shortDigest(b.identity.target, b.identity.detail, asWritten(n.Get("when"))),
	}
}

// asWritten is a node's text before variables are put in, without its layout.
func asWritten(n *setting.Node) string {
	if n == nil {
		return ""
	}
	text := strings.Join(strings.Fields(n.Raw), "")
	for _, child := range n.Children {
		if n.Kind == setting.Mapping {
			text += child.Name + ":"
		}
		text += asWritten(child) + ","
	}
	return text
}

func shortDigest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:3])
}
