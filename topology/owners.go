package topology

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/eosproc/eosproc/processor/core"
)

// stepName also takes the names that steps get by default, such as call#1, so that a step can keep one.
func stepName(dst *string) shape {
	setting := kafkaName(dst)
	return shape{setting.schema, func(n *node) {
		if n.kind == scalarNode && defaultStepName.MatchString(n.raw) {
			*dst = n.raw
		} else {
			setting.read(n)
		}
	}}
}

var (
	defaultStepName = regexp.MustCompile(`^[\w.-]{1,200}#[1-9]\d{0,5}$`)
	// loginOrQuery is where an address is most likely to hold a secret.
	loginOrQuery = regexp.MustCompile(`//[^/]*@|\?.*`)
)

// owningStep describes a call, dedupe or handler. A number step owns nothing by its name: its counter goes by its field.
func (b *stepBuilder) owningStep(n *node, kind string) (_ core.OwningStep, owns bool) {
	var target string
	switch settings := n.get(kind); kind {
	case "call":
		target = loginOrQuery.ReplaceAllString(asWritten(settings.get("url")), "//")
	case "dedupe":
		target = asWritten(settings.get("id"))
	case "handler":
		target = b.handler
	default:
		return core.OwningStep{}, false
	}
	return core.OwningStep{
		Name: b.step.Name, Kind: kind, Named: n.get("name") != nil, Replaces: b.replaces, Line: n.at.line,
		CallsOut: b.effects.CallsOut, RankedByTarget: b.handler != "",
		Target: shortDigest(target), Detail: shortDigest(target, asWritten(n.get(kind).get("body")), asWritten(n.get("when"))),
	}, true
}

// asWritten is a node's text before variables, without its layout. Digests of it are stored.
func asWritten(n *node) string {
	if n == nil {
		return ""
	}
	text := strings.Join(strings.Fields(n.raw), "")
	for _, child := range n.children {
		if n.kind == mappingNode {
			text += child.name + ":"
		}
		text += asWritten(child) + ","
	}
	return text
}

func shortDigest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:3])
}
