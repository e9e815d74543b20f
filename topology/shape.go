package topology

import (
	"maps"
	"slices"
	"strings"
)

// shape defines a setting for both of its readers: editors get the schema, and Parse calls read, which
// stores the value or reports a problem. Making a shape has no effect, so Schema can make them all.
type shape struct {
	schema func() schema
	read   func(*node)
}

// then runs check after a mapping was read, whatever its problems.
func (s shape) then(check func(*node)) shape {
	return shape{s.schema, func(n *node) {
		s.read(n)
		if n.kind == mappingNode {
			check(n)
		}
	}}
}

// first runs prepare before the value is read.
func (s shape) first(prepare func(*node)) shape {
	return shape{s.schema, func(n *node) {
		prepare(n)
		s.read(n)
	}}
}

// with adds a keyword to the schema.
func (s shape) with(keyword string, value any) shape {
	return shape{func() schema {
		extended := maps.Clone(s.schema())
		extended[keyword] = value
		return extended
	}, s.read}
}

// field is one key of an object.
type field struct {
	key      string
	shape    shape
	required bool
}

func optional(key string, s shape, description string) field {
	return field{key: key, shape: s.with("description", description)}
}

func required(key string, s shape, description string) field {
	f := optional(key, s, description)
	f.required = true
	return f
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// object is a mapping with fixed keys. They are read in the order given here, not the file's, so a
// field can rely on those before it.
func object(fields ...field) shape {
	return shape{func() schema { return objectSchema(fields) }, func(n *node) {
		keys := keysOf(fields)
		if !n.is(mappingNode, "a mapping with keys among "+strings.Join(keys, ", ")) {
			return
		}
		meant := reportUnknownKeys(n, keys)
		for _, f := range fields {
			if child := n.get(f.key); child != nil {
				f.shape.read(child)
			} else if f.required && !meant[didYouMean(f.key)] {
				n.keyProblem(n.name+" needs "+quote(f.key), "add it: "+describe(f))
			}
		}
	}}
}

// reportUnknownKeys returns the suggestions that it made, so that a misspelt key is not also missing.
func reportUnknownKeys(n *node, keys []string) map[string]bool {
	suggested := map[string]bool{}
	for _, child := range n.children {
		switch {
		case slices.Contains(keys, child.name):
		case child.blank() && child.at.line == n.at.line && child.keyAt != n.at || strings.Contains(child.name, ":"):
			// Not shown, as it may be part of a password: {password: a,b} or {password:a}.
			child.keyProblem("this is not a key of "+n.name, "put a space after a colon, and quotes around a value with a comma")
		default:
			suggestion := n.choose(child.name, keys)
			suggested[suggestion] = true
			child.keyProblem("unknown key "+quote(child.name)+" in "+n.name, suggestion)
		}
	}
	return suggested
}

// describe returns the first sentence of a field's description, to continue a message with.
func describe(f field) string {
	description, _ := f.shape.schema()["description"].(string)
	sentence, _, _ := strings.Cut(strings.TrimSuffix(description, "."), ". ")
	return strings.ToLower(sentence[:1]) + sentence[1:]
}

// listOf is a list whose items each get a new shape.
func listOf(want string, item func() shape) shape {
	return shape{func() schema { return schema{"type": "array", "items": item().schema()} }, func(n *node) {
		if n.is(listNode, want) && fewEnough(n) {
			for _, child := range n.children {
				item().read(child)
			}
		}
	}}
}

// mapOf is a mapping whose keys the user chooses.
func mapOf(want string, value func() shape) shape {
	return shape{func() schema { return schema{"type": "object", "additionalProperties": value().schema()} }, func(n *node) {
		if n.is(mappingNode, want) && fewEnough(n) {
			for _, child := range n.children {
				value().read(child)
			}
		}
	}}
}

// maxEntries bounds stages, steps, fields and the like, some of which are searched one by one.
const maxEntries = 1000

func fewEnough(n *node) bool {
	if len(n.children) > maxEntries {
		n.keyProblem(n.name+" has more than 1,000 entries", "split it up")
	}
	return len(n.children) <= maxEntries
}

// nonEmpty refuses a list or mapping with nothing in it.
func nonEmpty(s shape) shape {
	return s.first(func(n *node) {
		if (n.kind == listNode || n.kind == mappingNode) && len(n.children) == 0 {
			n.keyProblem(n.name+" is empty", "give it at least one entry")
		}
	})
}

// either reads nodes of the given kind as special, and all others as usual.
func either(usual shape, kind nodeKind, special shape) shape {
	return shape{func() schema { return schema{"anyOf": []schema{usual.schema(), special.schema()}} }, func(n *node) {
		if n.kind == kind {
			special.read(n)
		} else {
			usual.read(n)
		}
	}}
}

// notList says what to do instead of giving a list to a setting that takes one value.
func notList(s shape, suggestion string) shape {
	list := func(n *node) { n.keyProblem(n.name+" cannot be a list", suggestion) }
	return shape{s.schema, either(s, listNode, reader(list)).read}
}

// exclusive reports a mapping that has both keys.
func exclusive(n *node, a, b string) {
	if second := n.get(b); second != nil && n.get(a) != nil {
		second.keyProblem(a+" and "+b+" exclude each other", "keep one of them")
	}
}

// needs reports a mapping that has key but none of the keys that give it a meaning.
func needs(n *node, key string, oneOf ...string) {
	child := n.get(key)
	if child != nil && !slices.ContainsFunc(oneOf, func(other string) bool { return n.get(other) != nil }) {
		others := strings.Join(oneOf, " or ")
		child.keyProblem(key+" means nothing without "+others, "add "+others+", or remove "+key)
	}
}
