package expression

// node is a compiled part of an expression.
type node struct {
	eval func(*Scope) datum
	// write is set for a list or object that is built here. It appends the JSON with no copy between.
	write    func([]byte, *Scope) []byte
	items    []node // of a list that is built here
	parts    []node // of a list or object that is built here
	constant *datum
	isText   bool // the author made this text on purpose, so + joins it
	asIs     bool // as a position, the author vouches for its order

	// name is set for a path, and gives what an error calls it.
	name func() string
	// part is set for a part of a list or object that a name cannot do without, and gives the same.
	part func() string
}

// partAt returns nil unless n is a list or object that is built here, and has such a part.
func (n *node) partAt(i int) *node {
	if n == nil || i >= len(n.parts) {
		return nil
	}
	return &n.parts[i]
}

// needed evaluates an operand that cannot be null.
func (n *node) needed(s *Scope, want string) datum {
	d := n.eval(s)
	if d.kind == kindNull && n.name != nil {
		failf("expected %s, but %s is %w", public{want}, public{n.name()}, ErrMissing)
	}
	return d
}

func constantNode(d datum) node {
	return node{eval: func(*Scope) datum { return d }, constant: &d, isText: d.kind == kindText}
}

func (n *node) appendJSON(dst []byte, s *Scope) []byte {
	if n.write != nil {
		return n.write(dst, s)
	}
	d := n.operand(s)
	s.spend(len(d.s))
	if s.naming && d.kind == kindText {
		d = text(d.text()) // without the escapes that it came in
	}
	return d.appendJSON(dst)
}

func listNode(items []node) node {
	n := containerNode('[', make([]string, len(items)), items, ']')
	n.items = items
	return n
}

func objectNode(names []string, values []node) node {
	labels := mapSlice(names, func(name string) string { return string(appendQuoted(nil, name)) + ":" })
	return containerNode('{', labels, values, '}')
}

func containerNode(open byte, labels []string, values []node, end byte) node {
	write := func(dst []byte, s *Scope) []byte {
		dst = append(dst, open)
		for i := range values {
			dst = values[i].appendJSON(append(appendComma(dst), labels[i]...), s)
		}
		return append(dst, end)
	}
	return node{write: write, parts: values, eval: func(s *Scope) datum { return fromJSON(asString(write(nil, s))) }}
}
