package topology

import (
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/suggest"
)

type nodeKind int

const (
	brokenNode nodeKind = iota // already reported
	nullNode
	scalarNode
	listNode
	mappingNode
)

// node is a YAML value that knows its place in the file.
type node struct {
	doc       *document
	kind      nodeKind
	name      string // its key, or what to call it in a message
	at, keyAt position
	raw       string  // a scalar as written, before variables
	plain     bool    // written without quotes
	children  []*node // a list's items or a mapping's values
}

// get returns the value of a mapping's key. It is nil if there is none, also when n is nil.
func (n *node) get(key string) *node {
	for _, child := range n.all(mappingNode) {
		if child.name == key {
			return child
		}
	}
	return nil
}

// all returns n's children if n exists and is of that kind.
func (n *node) all(kind nodeKind) []*node {
	if n == nil || n.kind != kind {
		return nil
	}
	return n.children
}

func (n *node) oneOrMany() []*node {
	if n.kind == listNode {
		return n.children
	}
	return []*node{n}
}

// blank tells `key:` from `key: null`.
func (n *node) blank() bool { return n.kind == nullNode && n.raw == "" }

func (n *node) problem(message, suggestion string) { n.doc.report(n.at, message, suggestion) }

func (n *node) keyProblem(message, suggestion string) { n.doc.report(n.keyAt, message, suggestion) }

// is reports a problem unless n is of the given kind. It does not show the value, which may be a secret.
func (n *node) is(kind nodeKind, want string) bool {
	switch n.kind {
	case kind:
		return true
	case brokenNode:
	case nullNode:
		n.keyProblem(n.name+" has no value", "give it "+want)
	default:
		found := map[nodeKind]string{scalarNode: "a single value", listNode: "a list", mappingNode: "a mapping"}
		n.keyProblem(n.name+" cannot be "+found[n.kind], "give it "+want)
	}
	return false
}

// invalid reports a scalar that its setting does not take.
func (n *node) invalid(suggestion string) {
	if n.doc.env != nil && bareVariable.MatchString(n.raw) {
		suggestion = "write a variable with braces, as ${NAME}"
	}
	n.problem(n.name+" cannot be "+n.shown(), suggestion)
}

// shown is a scalar as messages show it: as written, so without the values of its variables.
func (n *node) shown() string {
	switch {
	case strings.Contains(n.raw, "@"): // perhaps user:password@host
		return "this value"
	case n.hasVariables():
		return "the value of " + quote(n.raw)
	}
	return quote(n.raw)
}

func quote(text string) string {
	const most = 80
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}

// choose suggests the choice that word is a slip for, or else lists the first choices.
func (n *node) choose(word string, choices []string) string {
	const mostListed, mostSearches = 20, 200 // the second keeps a huge, faulty file from taking quadratic time
	if len(n.doc.problems) < mostSearches {
		if nearest, ok := suggest.Nearest(word, choices); ok {
			return didYouMean(nearest)
		}
	}
	if len(choices) > mostListed {
		choices = append(choices[:mostListed:mostListed], "...")
	}
	return "use one of: " + strings.Join(choices, ", ")
}

func didYouMean(word string) string { return "did you mean " + quote(word) + "?" }
