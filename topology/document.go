package topology

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Bounds on a document once its aliases are expanded, so that a small file cannot fill the memory.
const (
	maxNodes = 100_000
	maxText  = 4 << 20
	maxDepth = 64
)

// fileKind is what messages say of a kind of file.
type fileKind struct{ noun, plural, needs string }

var (
	topologyFile = fileKind{"topology", "topologies", "name, kafka and stages"}
	casesFile    = fileKind{"list of cases", "files", "cases"}
)

// document turns YAML into nodes, and collects the problems that anyone finds in them.
type document struct {
	name     string
	kind     fileKind
	env      func(string) (string, bool) // nil in a file that has no variables
	problems Problems

	unsetIsFine bool // an unset variable skips its setting in silence

	bangs       map[position]bool
	nodes, text int
	tooBig      bool
}

type position struct{ line, column int }

func (d *document) report(at position, message, suggestion string) {
	d.problems = append(d.problems, Problem{
		File: d.name, Line: at.line, Column: at.column, Message: oneLine(message), Suggestion: oneLine(suggestion),
	})
}

// parse returns nil if source is not one usable YAML document.
func (d *document) parse(source []byte) *node {
	if len(source) > maxFileSize {
		d.report(position{}, errFileTooLarge.Error(), "split it into several "+d.kind.plural)
		return nil
	}
	source = withoutBOM(source)
	d.bangs = findBangs(source)
	var root *node
	for decoder := yaml.NewDecoder(bytes.NewReader(source)); !d.tooBig; {
		var parsed yaml.Node
		switch err := decoder.Decode(&parsed); {
		case errors.Is(err, io.EOF):
			if root == nil {
				d.report(position{1, 1}, "the "+d.kind.noun+" is empty", "it needs "+d.kind.needs)
			}
			return root
		case err != nil:
			d.syntaxError(source, err)
			return nil
		case len(parsed.Content) == 0 || parsed.Content[0].ShortTag() == "!!null":
		case root != nil:
			d.report(position{parsed.Line, parsed.Column}, "a second YAML document starts here", "keep one "+d.kind.noun+" in a file")
			return root
		default:
			root = d.convert(parsed.Content[0], "the "+d.kind.noun, 0)
		}
	}
	return nil
}

// findBangs locates each "! ". YAML drops one at the start of a value without a trace, which would turn
// the expression `! value.ok` into its opposite.
func findBangs(source []byte) map[position]bool {
	bangs := map[position]bool{}
	for line, text := range strings.Split(string(source), "\n") {
		column := 0
		for i := range text {
			column++
			if strings.HasPrefix(text[i:], "! ") {
				bangs[position{line + 1, column}] = true
			}
		}
	}
	return bangs
}

// convert copies y with its aliases and merges expanded.
func (d *document) convert(y *yaml.Node, name string, depth int) *node {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	n := &node{doc: d, name: name, at: position{y.Line, y.Column}}
	n.keyAt = n.at
	if !d.admit(y, depth) {
		return n
	}
	switch {
	case d.bangs[n.at] || y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!"):
		n.problem("YAML reads a leading ! as a tag", "put single quotes around the value, or write `not` for !")
	case y.Kind == yaml.MappingNode:
		n.kind, n.children = mappingNode, d.entries(y, depth)
	case y.Kind == yaml.SequenceNode:
		n.kind = listNode
		for _, item := range y.Content {
			n.children = append(n.children, d.convert(item, itemName(name), depth+1))
		}
	case y.ShortTag() == "!!null":
		n.kind, n.raw = nullNode, y.Value
	default:
		n.kind, n.raw, n.plain = scalarNode, y.Value, y.Style == 0
	}
	return n
}

// itemName is what messages call an item of a list.
func itemName(list string) string {
	switch list {
	case "stages", "steps", "sinks", "cases":
		return "the " + strings.TrimSuffix(list, "s")
	}
	return "an item of " + list
}

func (d *document) admit(y *yaml.Node, depth int) bool {
	d.nodes++
	d.text += len(y.Value)
	if !d.tooBig && (d.nodes > maxNodes || d.text > maxText || depth > maxDepth) {
		d.tooBig = true
		d.report(position{y.Line, y.Column}, "the "+d.kind.noun+" is too large or too deep once its aliases are expanded",
			"look for an alias inside its own anchor; the limits are 100,000 values, 4 MiB and 64 levels")
	}
	return !d.tooBig
}

// entries converts a mapping's own keys, and then the merged ones that it does not override.
func (d *document) entries(y *yaml.Node, depth int) []*node {
	var entries, merged []*node
	lines := map[string]int{}
	for i := 0; i+1 < len(y.Content) && d.admit(y.Content[i], depth); i += 2 {
		key := y.Content[i]
		entry := d.convert(y.Content[i+1], key.Value, depth+1)
		entry.keyAt = position{key.Line, key.Column}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			entry.keyProblem("a key must be plain text", "put quotes around a value that starts with {{")
		case key.ShortTag() == "!!merge":
			merged = append(merged, mergedEntries(entry)...)
		case repeated:
			entry.keyProblem(quote(key.Value)+" is given twice", "keep this one or the one on line "+strconv.Itoa(first))
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry)
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.name]; !overridden {
			lines[entry.name] = entry.keyAt.line
			entries = append(entries, entry)
		}
	}
	return entries
}

func mergedEntries(merge *node) (entries []*node) {
	for _, source := range merge.oneOrMany() {
		if source.kind != mappingNode {
			merge.keyProblem("<< merges only mappings", "give it the alias of a mapping, or a list of them")
			continue
		}
		entries = append(entries, source.children...)
	}
	return entries
}
