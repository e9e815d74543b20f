// Package yamlfile turns a YAML file into the nodes that package setting reads. It is the only package that knows
// the YAML library. Read yamlfile.go first.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/eosproc/eosproc/internal/setting"
)

// These bound a document once its aliases are expanded, so that a small file cannot fill the memory.
const (
	maxNodes = 100_000
	maxText  = 4 << 20
)

// Subject is what messages say about the contents of a file.
type Subject struct {
	// Noun and Plural name the contents, as "topology" and "topologies" do.
	Noun, Plural string
	// Needs lists the keys that the file must have.
	Needs string
}

// document converts one file.
type document struct {
	*setting.File
	Subject
	bangs map[setting.Position]bool
	// nodes and text count the values and the bytes that were converted so far.
	nodes, text int
	tooBig      bool
}

// Parse returns the root of source, with its aliases and merges expanded, and reports problems to file. It
// returns nil if source is not one usable YAML document.
func Parse(file *setting.File, subject Subject, source []byte) *setting.Node {
	if len(source) > maxFileSize {
		file.Report(setting.Position{}, errFileTooLarge.Error(), "split it into several "+subject.Plural)
		return nil
	}
	source = WithoutBOM(source)
	d := &document{File: file, Subject: subject, bangs: findBangs(source)}
	var root *setting.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(source)); !d.tooBig; {
		var parsed yaml.Node
		switch err := decoder.Decode(&parsed); {
		case errors.Is(err, io.EOF):
			if root == nil {
				d.Report(setting.Position{Line: 1, Column: 1}, "the "+d.Noun+" is empty", "it needs "+d.Needs)
			}
			return root
		case err != nil:
			d.syntaxError(source, err)
			return nil
		case len(parsed.Content) == 0 || parsed.Content[0].ShortTag() == "!!null":
		case root != nil:
			d.Report(setting.Position{Line: parsed.Line, Column: parsed.Column}, "a second YAML document starts here", "keep one "+d.Noun+" in a file")
			return root
		default:
			root = d.convert(parsed.Content[0], "the "+d.Noun, 0)
		}
	}
	return nil
}

// findBangs locates each "! ". YAML drops one at the start of a value without a trace, which would turn
// the expression `! value.ok` into its opposite.
func findBangs(source []byte) map[setting.Position]bool {
	bangs := map[setting.Position]bool{}
	for line, text := range strings.Split(string(source), "\n") {
		column := 0
		for i := range text {
			column++
			if strings.HasPrefix(text[i:], "! ") {
				bangs[setting.Position{Line: line + 1, Column: column}] = true
			}
		}
	}
	return bangs
}

// convert copies y with its aliases and merges expanded.
func (d *document) convert(y *yaml.Node, name string, depth int) *setting.Node {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	n := &setting.Node{File: d.File, Name: name, At: setting.Position{Line: y.Line, Column: y.Column}}
	n.KeyAt = n.At
	if !d.admit(y, depth) {
		return n
	}
	switch {
	case d.bangs[n.At] || y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!"):
		n.Problem("YAML reads a leading ! as a tag", "put single quotes around the value, or write `not` for !")
	case y.Kind == yaml.MappingNode:
		n.Kind, n.Children = setting.Mapping, d.entries(y, depth)
	case y.Kind == yaml.SequenceNode:
		n.Kind = setting.List
		for _, item := range y.Content {
			n.Children = append(n.Children, d.convert(item, itemName(name), depth+1))
		}
	case y.ShortTag() == "!!null":
		n.Kind, n.Raw = setting.Null, y.Value
	default:
		n.Kind, n.Raw, n.Unquoted = setting.Scalar, y.Value, y.Style == 0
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

// admit counts y against the bounds, and returns false once the document has passed one.
func (d *document) admit(y *yaml.Node, depth int) bool {
	d.nodes++
	d.text += len(y.Value)
	if !d.tooBig && (d.nodes > maxNodes || d.text > maxText || depth > setting.MaxDepth) {
		d.tooBig = true
		d.Report(setting.Position{Line: y.Line, Column: y.Column}, "the "+d.Noun+" is too large or too deep once its aliases are expanded",
			"look for an alias inside its own anchor; the limits are 100,000 values, 4 MiB and 64 levels")
	}
	return !d.tooBig
}

// entries converts a mapping's own keys, and then the merged ones that it does not override.
func (d *document) entries(y *yaml.Node, depth int) []*setting.Node {
	var entries, merged []*setting.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(y.Content) && d.admit(y.Content[i], depth); i += 2 {
		key := y.Content[i]
		entry := d.convert(y.Content[i+1], key.Value, depth+1)
		entry.KeyAt = setting.Position{Line: key.Line, Column: key.Column}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			entry.KeyProblem("a key must be plain text", "put quotes around a value that starts with {{")
		case key.ShortTag() == "!!merge":
			merged = append(merged, mergedEntries(entry)...)
		case repeated:
			entry.KeyProblem(setting.Quote(key.Value)+" is given twice", "keep this one or the one on line "+strconv.Itoa(first))
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry)
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.Name]; !overridden {
			lines[entry.Name] = entry.KeyAt.Line
			entries = append(entries, entry)
		}
	}
	return entries
}

func mergedEntries(merge *setting.Node) (entries []*setting.Node) {
	for _, source := range merge.OneOrMany() {
		if source.Kind != setting.Mapping {
			merge.KeyProblem("<< merges only mappings", "give it the alias of a mapping, or a list of them")
			continue
		}
		entries = append(entries, source.Children...)
	}
	return entries
}

// AnchorPrefix starts the keys at the top of a file that are only a place for anchors.
const AnchorPrefix = "x-"

// Root is the object at the top of a file. It ignores the keys that start with x-.
func Root(fields ...setting.Field) setting.Shape {
	return setting.Object(fields...).First(func(n *setting.Node) {
		n.Children = slices.DeleteFunc(n.Children, func(child *setting.Node) bool { return strings.HasPrefix(child.Name, AnchorPrefix) })
	})
}
