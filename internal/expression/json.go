package expression

import (
	"iter"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/tidwall/pretty"
)

// appendJSON appends d as compact JSON.
func (d datum) appendJSON(dst []byte) []byte {
	switch {
	case d.kind >= kindList:
		start := len(dst)
		dst = append(dst, d.s...)
		return dst[:start+len(pretty.UglyInPlace(dst[start:]))]
	case d.isJSON:
		return append(dst, d.s...)
	case d.kind == kindText:
		return appendQuoted(dst, d.s)
	case d.kind == kindNumber:
		return d.appendFixed(dst)
	case d.kind == kindBool:
		return strconv.AppendBool(dst, d.n != 0)
	}
	return append(dst, "null"...)
}

// appendQuoted leaves bytes that are not UTF-8 as they are.
func appendQuoted(dst []byte, s string) []byte {
	for _, c := range asBytes(s) {
		if c < ' ' || c == '"' || c == '\\' {
			w := jx.Writer{Buf: dst} // allocates
			w.Str(s)
			return w.Buf
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// appendName starts a member of the object that dst ends in.
func appendName(dst []byte, name string) []byte {
	return append(appendQuoted(appendComma(dst), name), ':')
}

// appendComma adds a comma unless dst ends in an opening bracket.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

// elements yields a list's elements. Null has none.
func (s *Scope) elements(list datum) iter.Seq[datum] {
	return func(yield func(datum) bool) { s.eachElement(list, yield) }
}

func (s *Scope) eachElement(list datum, yield func(datum) bool) {
	var d jx.Decoder
	if !enter(&d, list, kindList, "a list") {
		return
	}
	items := must(d.ArrIter())
	for items.Next() {
		d.Next() // skips space
		if !yield(s.next(&d)) {
			return
		}
	}
	check(items.Err())
}

// eachMember visits an object's members as written, with any duplicates. Null has none.
func (s *Scope) eachMember(object datum, visit func(name string, value datum)) {
	var d jx.Decoder
	if !enter(&d, object, kindObject, "an object") {
		return
	}
	members := must(d.ObjIter())
	for members.Next() {
		s.spend(len(members.Key()))
		visit(asString(members.Key()), s.next(&d))
	}
	check(members.Err())
}

// enter points d at a container of the wanted kind. It returns false for null.
func enter(d *jx.Decoder, container datum, want kind, name string) bool {
	if container.kind == kindNull {
		return false
	}
	if container.kind != want {
		failWanting(name, container)
	}
	d.ResetBytes(asBytes(container.s))
	return true
}

func (s *Scope) next(d *jx.Decoder) datum {
	json := must(d.Raw())
	s.spend(len(json) + stepCost)
	return fromJSON(asString(json))
}

func (s *Scope) list(items []datum) datum {
	json := []byte{'['}
	for _, item := range items {
		s.spend(len(item.s) + stepCost)
		json = item.appendJSON(appendComma(json))
	}
	return fromJSON(asString(append(json, ']')))
}

// members is an object taken apart. A name keeps its first place and its last value.
type members struct {
	names  []string
	values map[string]datum
}

func (m *members) set(name string, value datum) {
	if m.values == nil {
		m.values = map[string]datum{}
	}
	if _, seen := m.values[name]; !seen {
		m.names = append(m.names, name)
	}
	m.values[name] = value
}

func (s *Scope) members(objects ...datum) members {
	var m members
	for _, object := range objects {
		s.eachMember(object, m.set)
	}
	return m
}

func (s *Scope) object(m members) datum {
	json := []byte{'{'}
	for _, name := range m.names {
		s.spend(len(name) + len(m.values[name].s) + stepCost)
		json = m.values[name].appendJSON(appendName(json, name))
	}
	return fromJSON(asString(append(json, '}')))
}
