package jsondoc

import "github.com/eosproc/eosproc/internal/nocopy"

// Whole is the slot of the whole document.
const Whole = 0

// Paths is the tree of member names that a stage's programs read from the value. Each path that is wanted has
// a slot, under which a Document keeps what it found there. The zero Paths wants only the Whole.
type Paths struct {
	root  path
	slots int
}

type path struct {
	name string
	// digest is what the scanner computes for name, so that most members are passed over with no comparison.
	digest uint64
	// slot is Whole for a path that only leads to wanted ones.
	slot     int
	children []*path
}

// Want adds a path and returns its slot. It is safe after a Document was parsed: a new slot lies beyond those
// that the Document holds, so its owner parses again.
func (t *Paths) Want(names []string) (slot int) {
	at := &t.root
	for _, name := range names {
		digest := stirText(ofMember^ofText, nocopy.Bytes(name))
		next := at.childByDigest(digest)
		if next == nil {
			next = &path{name: name, digest: digest}
			at.children = append(at.children, next)
		}
		at = next
	}
	if !at.wanted() && at != &t.root {
		t.slots++
		at.slot = t.slots
	}
	return at.slot
}

func (p *path) wanted() bool { return p.slot != Whole }

// childByDigest finds the only child that a name with this digest can be. p may be nil.
func (p *path) childByDigest(digest uint64) *path {
	if p != nil {
		for _, child := range p.children {
			if child.digest == digest {
				return child
			}
		}
	}
	return nil
}

func (p *path) forgetChildren(spans []string) {
	for _, child := range p.children {
		if child.wanted() {
			spans[child.slot] = ""
		}
		child.forgetChildren(spans)
	}
}
