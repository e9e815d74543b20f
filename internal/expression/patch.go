package expression

import (
	"slices"
	"strings"
)

// Patch builds the record's value with these fields set and every other byte as it was. A dotted name
// is a nested path, made if it is missing. All fields see the old value. A null value stays null.
//
// Like Compile, it adds to the paths of the fields' Compiler.
func Patch(fields []Field) *Program {
	p, _ := composeFields("patch({", fields, "})")
	if p.paths == nil {
		p.compiler = NewCompiler()
		p.paths = &p.compiler.paths
	}
	written := mapSlice(fields, func(f Field) string { return printable(f.Name) + ": " + f.Value.source })
	p.source = "map: {" + strings.Join(written, ", ") + "}"
	p.inTurn, p.patch = true, &patch{paths: p.paths}
	for _, field := range fields {
		p.patch.add(field)
		path := strings.Split(field.Name, ".")
		p.compiler.NoteWrite(field.Value, append([]string{"value"}, path...)...)
		p.reads.Value = append(p.reads.Value, path[:1]) // an error shows what is in the way of a nested field
	}
	p.root.eval = func(s *Scope) datum {
		return fromJSON(trimDocument(asString(p.patch.appendDocument(nil, s))))
	}
	return p
}

// patch splices new values in at the places that the record's one parse found.
type patch struct {
	paths *paths
	root  edit
	room  int // a guess at how much a value grows
}

// edit sets one member, or members below it.
type edit struct {
	name   string
	dotted string
	slot   int
	value  *node
	below  []*edit
}

func (p *patch) add(field Field) {
	at, names := &p.root, strings.Split(field.Name, ".")
	for depth, name := range names {
		i := slices.IndexFunc(at.below, func(e *edit) bool { return e.name == name })
		if i < 0 {
			i = len(at.below)
			sofar := names[:depth+1]
			at.below = append(at.below, &edit{name: name, dotted: strings.Join(sofar, "."), slot: p.paths.want(sofar).slot})
		}
		at = at.below[i]
	}
	at.value = &field.Value.root
	p.room += len(field.Name) + 32
}

func (p *patch) appendDocument(dst []byte, s *Scope) []byte {
	body, document := s.span(p.paths, 0), asString(s.Record.Value)
	if body == "" {
		return append(dst, "null"...)
	}
	if body == "null" {
		return append(dst, document...)
	}
	start := offsetIn(document, body)
	dst = p.appendEdited(append(dst, document[:start]...), s, &p.root, body)
	return append(dst, document[start+len(body):]...)
}

// appendEdited appends what takes the place of old, the JSON that e applies to.
func (p *patch) appendEdited(dst []byte, s *Scope, e *edit, old string) []byte {
	switch d := fromJSON(old); {
	case e.value != nil && len(e.below) > 0:
		failf("cannot set both %q and %q; set only one", public{e.dotted}, public{e.below[0].dotted})
	case e.value != nil:
		return e.value.appendJSON(dst, s)
	case d.kind == kindNull:
		old = "{}"
	case d.kind != kindObject:
		failf("cannot set a field of %s: it is %v, not an object", public{strings.TrimSuffix("value."+e.dotted, ".")}, d)
	}
	dst, done := p.appendReplaced(dst, s, e, old)
	end := len(old) - 1
	for isSpace(old[end-1]) {
		end--
	}
	dst = append(dst, old[done:end]...)
	for _, member := range e.below {
		if s.span(p.paths, member.slot) == "" {
			dst = p.appendEdited(appendName(dst, member.name), s, member, "")
		}
	}
	return append(dst, old[end:]...)
}

// appendReplaced appends object up to the last of its members that e changes, and says how far that is.
func (p *patch) appendReplaced(dst []byte, s *Scope, e *edit, object string) (_ []byte, done int) {
	type place struct {
		edit       *edit
		start, end int
	}
	places := make([]place, 0, 8)
	for _, member := range e.below {
		if old := s.span(p.paths, member.slot); old != "" {
			start := offsetIn(object, old)
			places = append(places, place{member, start, start + len(old)})
		}
	}
	slices.SortFunc(places, func(a, b place) int { return a.start - b.start })
	for _, at := range places {
		dst = p.appendEdited(append(dst, object[done:at.start]...), s, at.edit, object[at.start:at.end])
		done = at.end
	}
	return dst, done
}
