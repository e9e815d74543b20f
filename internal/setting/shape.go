// Package setting describes the settings of a configuration file once, for all who need to know them.
//
// A Shape is that description. From one shape come the code that reads the setting, the problems that lint
// reports, the JSON Schema for editors and the row in the reference. A shape reads a Node, which is a value
// that knows its place in the file, so this package does not depend on the file's syntax.
//
// Read shape.go first, and then object.go. The ready-made shapes are in scalars.go and expressions.go.
package setting

// Shape describes one setting.
//
// Making a shape must have no effect; only Read may have one. That is how the schema and the reference can
// make every shape with no file at hand. Struct tags were rejected, because a setting often depends on those
// before it, and a reader must be able to report a problem at any node and carry on.
type Shape struct {
	// Type is what the reference calls the setting's values, such as "duration".
	Type string
	// Schema is a function so that reading a file, which makes many shapes, builds no schema for them.
	Schema func() Schema
	// Fields are the keys of an Object.
	Fields []Field
	// Read stores the value, or reports why it cannot and returns false. For a mapping or a list it returns
	// true even if some entries had problems, so that the checks that follow can find the other problems too.
	Read func(*Node) bool
}

// Custom is a shape for a setting that reads its node by itself.
func Custom(typeName string, schema Schema, read func(*Node)) Shape {
	return Shape{Type: typeName, Schema: schema.itself}.ReadBy(read)
}

// ReadBy keeps the shape's description, but reads the value with another function.
func (s Shape) ReadBy(read func(*Node)) Shape {
	s.Read = func(n *Node) bool {
		read(n)
		return true
	}
	return s
}

// First runs prepare before the value is read.
func (s Shape) First(prepare func(*Node)) Shape {
	read := s.Read
	s.Read = func(n *Node) bool {
		prepare(n)
		return read(n)
	}
	return s
}

// Then runs check after the value was read, unless Read returned false.
func (s Shape) Then(check func(*Node)) Shape {
	read := s.Read
	s.Read = func(n *Node) bool {
		ok := read(n)
		if ok {
			check(n)
		}
		return ok
	}
	return s
}

// Called gives the shape another Type.
func (s Shape) Called(typeName string) Shape {
	s.Type = typeName
	return s
}

// ListOf is a list whose items are each read by a new shape. In messages, want says what to write instead of
// something that is no list.
func ListOf(want string, item func() Shape) Shape {
	schema := func() Schema { return Schema{"type": "array", "items": item().Schema()} }
	return Shape{Type: "list", Schema: schema, Read: readEntries(List, want, item)}
}

// MapOf is a mapping whose keys the user chooses. Each value is read by a new shape.
func MapOf(want string, value func() Shape) Shape {
	schema := func() Schema { return Schema{"type": "object", "additionalProperties": value().Schema()} }
	return Shape{Type: "mapping", Schema: schema, Read: readEntries(Mapping, want, value)}
}

// MaxEntries bounds stages, steps, fields and the like, because some of them are searched one by one.
const MaxEntries = 1000

func readEntries(kind Kind, want string, entry func() Shape) func(*Node) bool {
	return func(n *Node) bool {
		if !n.Is(kind, want) {
			return false
		}
		if len(n.Children) > MaxEntries {
			n.KeyProblem(n.Name+" has more than 1,000 entries", "split it up")
			return false
		}
		for _, child := range n.Children {
			entry().Read(child)
		}
		return true
	}
}

// NonEmpty reports a list or mapping that has nothing in it.
func NonEmpty(s Shape) Shape {
	return s.First(func(n *Node) {
		if (n.Kind == List || n.Kind == Mapping) && len(n.Children) == 0 {
			n.KeyProblem(n.Name+" is empty", "give it at least one entry")
		}
	})
}

// Either reads a node of the given kind with special, and any other node with usual.
func Either(usual Shape, kind Kind, special Shape) Shape {
	schema := func() Schema { return AnyOf(usual.Schema(), special.Schema()) }
	return Shape{Type: usual.Type + ", or " + special.Type, Schema: schema, Read: func(n *Node) bool {
		if n.Kind == kind {
			return special.Read(n)
		}
		return usual.Read(n)
	}}
}

// NotList says what to do instead of giving a list to a setting that takes one value.
func NotList(s Shape, suggestion string) Shape {
	list := Custom("", nil, func(n *Node) { n.KeyProblem(n.Name+" cannot be a list", suggestion) })
	s.Read = Either(s, List, list).Read
	return s
}
