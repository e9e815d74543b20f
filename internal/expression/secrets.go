package expression

import "slices"

// NotShown stands in a message for data that may be secret.
const NotShown = "(not shown, as it may be secret)"

// A variable's value and a service's reply are secrets: errors go to dead letters, logs and pages, which
// more people can read. So is whatever was computed from one. The compiler therefore notes the places that
// each program reads and writes, and a program that a secret can reach shows no data in its errors.
// Searching a message for the secret's bytes instead would miss every part or encoding of it.

// place is where data rests between programs: "key", or "state" or "value" and then a path.
type place []string

func (a place) overlaps(b place) bool {
	n := min(len(a), len(b))
	return slices.Equal(a[:n], b[:n])
}

// write says where a program's result goes. With no program, a secret goes there.
type write struct {
	from *Program
	to   place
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
	return p.concealed || p.readsBinding ||
		slices.ContainsFunc(p.reads, func(at place) bool { return p.compiler.holdsSecret(at, visited) })
}

// readsSecret reports whether a secret may be in what the program reads below root.
func (p *Program) readsSecret(root string) bool {
	return slices.ContainsFunc(p.reads, func(at place) bool {
		return at[0] == root && p.compiler.holdsSecret(at, map[*Program]bool{})
	})
}

func (c *Compiler) holdsSecret(at place, visited map[*Program]bool) bool {
	return slices.ContainsFunc(c.writes, func(w write) bool {
		return w.to.overlaps(at) && (w.from == nil || w.from.reachedBySecret(visited))
	})
}

func (p *Program) noteRead(root string, path ...string) {
	p.reads = append(p.reads, append(place{root}, path...))
}
