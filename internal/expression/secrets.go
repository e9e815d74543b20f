package expression

import "slices"

// NotShown stands in a message for data that may be secret.
const NotShown = "(not shown, as it may be secret)"

// A variable's value and a service's reply are secrets: errors go to dead letters, logs and pages, which
// more people can read. So is whatever was computed from one. The compiler therefore notes the places that
// each program reads and writes, and a program that a secret can reach shows no data in its errors.
// Searching a message for the secret's bytes instead would miss every part or encoding of it.

// write says where a program's result goes: "key", or "state" or "value" and then a path. With no
// program, a secret goes there.
type write struct {
	from *Program
	to   []string
}

// NoteWrite tells the compiler that the result of from is kept in a place such as "state", "balance".
// Like Compile, it must be done before other goroutines run the compiler's programs.
func (c *Compiler) NoteWrite(from *Program, to ...string) {
	if from != nil {
		c.writes = append(c.writes, write{from, to})
	}
}

// NoteSecret is NoteWrite for a secret that does not come from a program.
func (c *Compiler) NoteSecret(to ...string) { c.writes = append(c.writes, write{to: to}) }

// Secret reports whether the program's result may give away a variable's value or a service's reply.
func (p *Program) Secret() bool { return p.reachedBySecret(map[*Program]bool{}) }

func (p *Program) reachedBySecret(visited map[*Program]bool) bool {
	if visited[p] {
		return false
	}
	visited[p] = true
	return p.concealed || len(p.reads.Bound) > 0 || p.readsSecretIn("key", visited) ||
		p.readsSecretIn("state", visited) || p.readsSecretIn("value", visited)
}

// readsSecretIn reports whether a secret may be in what the program reads of the key, the state or the value.
func (p *Program) readsSecretIn(root string, visited map[*Program]bool) bool {
	return p.compiler != nil && slices.ContainsFunc(p.compiler.writes, func(w write) bool {
		return w.to[0] == root && p.sees(w) && (w.from == nil || w.from.reachedBySecret(visited))
	})
}

// sees reports whether the program reads what w wrote. Only steps change the value, so what runs before
// the record's turn sees it as it came.
func (p *Program) sees(w write) bool {
	switch w.to[0] {
	case "key":
		return p.reads.Key
	case "state":
		return p.reads.State.Overlap(w.to[1:]...)
	}
	return p.inTurn && p.reads.Value.Overlap(w.to[1:]...)
}
