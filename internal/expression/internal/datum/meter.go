package datum

import (
	"iter"
	"strings"

	"github.com/go-faster/jx"

	"github.com/eosproc/eosproc/internal/jsondoc"
	"github.com/eosproc/eosproc/internal/nocopy"
)

const (
	// MaxWork bounds one evaluation, in bytes read or built.
	MaxWork = jsondoc.MaxWork
	// StepCost is the work that one element counts for beyond its bytes.
	StepCost = 16
)

// Meter does whatever costs more the larger a value is, and ends an evaluation that goes beyond MaxWork. It
// counts work and not time, so a record has the same fate on every machine. The zero Meter is ready for use.
type Meter struct {
	work    int
	indexed indexedList
	decoded jsondoc.Document
}

// Reset begins an evaluation.
func (m *Meter) Reset() { m.work, m.indexed.json = 0, "" }

// Spend counts work, in bytes.
func (m *Meter) Spend(work int) {
	if m.work += work; m.work > MaxWork {
		Failf("the expression reads or builds more than %d MiB for one record; avoid loops inside loops", Public(MaxWork>>20))
	}
}

// Decode validates JSON other than the record's value, so its error is not ErrNotJSON. The error calls it what.
func (m *Meter) Decode(what string, json []byte) Value {
	m.Spend(len(json))
	if m.decoded.Forget(); !m.decoded.Parse(json) {
		_, cause, _ := strings.Cut(jsondoc.Explain(nocopy.String(json)).Error(), ": ")
		Failf("%s is not JSON: %s", Public(what), cause)
	}
	return FromJSON(m.decoded.Span(jsondoc.Whole))
}

// Respelled returns a number, list or object in its one spelling.
func (m *Meter) Respelled(d Value) Value {
	switch {
	case d.Kind == KindNumber && !d.isJSON:
		for d.scale > 0 && d.n%10 == 0 {
			d = Fixed(d.n/10, d.scale-1)
		}
	case d.Kind == KindNumber && !jsondoc.IsPlainInteger(d.s), d.Kind >= KindList:
		json, work := jsondoc.AppendRespelled(make([]byte, 0, len(d.s)), d.s, nil)
		m.Spend(work)
		d.s = nocopy.String(json)
	}
	return d
}

// Elements yields a list's elements. Null has none.
func (m *Meter) Elements(list Value) iter.Seq[Value] {
	return func(yield func(Value) bool) { m.EachElement(list, yield) }
}

// EachElement visits a list's elements until yield returns false. Null has none.
func (m *Meter) EachElement(list Value, yield func(Value) bool) {
	var d jx.Decoder
	if !enter(&d, list, KindList, "a list") {
		return
	}
	items := Must(d.ArrIter())
	for items.Next() {
		d.Next() // This skips the space before the element.
		if !yield(m.next(&d)) {
			return
		}
	}
	Check(items.Err())
}

// eachMember visits an object's members as written, with any duplicates. Null has none.
func (m *Meter) eachMember(object Value, visit func(name string, value Value)) {
	var d jx.Decoder
	if !enter(&d, object, KindObject, "an object") {
		return
	}
	members := Must(d.ObjIter())
	for members.Next() {
		m.Spend(len(members.Key()))
		visit(nocopy.String(members.Key()), m.next(&d))
	}
	Check(members.Err())
}

// enter points d at a container of the wanted kind. It returns false for null.
func enter(d *jx.Decoder, container Value, want Kind, name string) bool {
	if container.Kind == KindNull {
		return false
	}
	if container.Kind != want {
		FailWanting(name, container)
	}
	d.ResetBytes(nocopy.Bytes(container.s))
	return true
}

func (m *Meter) next(d *jx.Decoder) Value {
	json := Must(d.Raw())
	m.Spend(len(json) + StepCost)
	return FromJSON(nocopy.String(json))
}

// List builds a list.
func (m *Meter) List(items []Value) Value {
	json := []byte{'['}
	for _, item := range items {
		m.Spend(len(item.s) + StepCost)
		json = item.AppendJSON(jsondoc.AppendComma(json))
	}
	return FromJSON(nocopy.String(append(json, ']')))
}

// Members is an object taken apart. A name keeps its first place and its last value.
type Members struct {
	Names  []string
	Values map[string]Value
}

// Set adds a member, or replaces its value.
func (m *Members) Set(name string, value Value) {
	if m.Values == nil {
		m.Values = map[string]Value{}
	}
	if _, seen := m.Values[name]; !seen {
		m.Names = append(m.Names, name)
	}
	m.Values[name] = value
}

// Members takes objects apart and merges them. Of two members with one name, the later wins.
func (m *Meter) Members(objects ...Value) Members {
	var members Members
	for _, object := range objects {
		m.eachMember(object, members.Set)
	}
	return members
}

// Object builds an object.
func (m *Meter) Object(members Members) Value {
	json := []byte{'{'}
	for _, name := range members.Names {
		m.Spend(len(name) + len(members.Values[name].s) + StepCost)
		json = members.Values[name].AppendJSON(jsondoc.AppendName(json, name))
	}
	return FromJSON(nocopy.String(append(json, '}')))
}
