package datum

import (
	"slices"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// Get returns from[at], or nothing if there is no such part.
func (m *Meter) Get(from, at Value) (found Value) {
	switch {
	case at.Kind == KindNull:
	case from.Kind == KindObject:
		wanted := at.ScalarText()
		m.eachMember(from, func(name string, value Value) {
			if name == wanted {
				found = value
			}
		})
	case from.Kind == KindList:
		if _, ok := at.AsPlainNumber(); ok {
			return m.Element(from, at.Whole())
		}
	}
	return found
}

// indexedList remembers the last list that was indexed, so that a loop over its indexes stays linear.
type indexedList struct {
	json  string
	items []Value
}

// Element returns the element at index i, or nothing. A negative index counts from the end.
func (m *Meter) Element(list Value, i int) Value {
	if list.Kind != KindList || len(m.indexed.json) != len(list.s) || nocopy.Offset(m.indexed.json, list.s) != 0 {
		m.indexed.items = m.indexed.items[:0]
		for item := range m.Elements(list) {
			m.indexed.items = append(m.indexed.items, item)
		}
		m.indexed.json = list.s
	}
	if i < 0 {
		i += len(m.indexed.items)
	}
	if i < 0 || i >= len(m.indexed.items) {
		return Value{}
	}
	return m.indexed.items[i]
}

// Slice cuts a list by elements and text by characters.
func (m *Meter) Slice(d Value, from, to int) Value {
	if d.Kind == KindNull {
		return d
	}
	if d.Kind == KindList {
		items := slices.Collect(m.Elements(d))
		from, to = clampRange(from, to, len(items))
		return m.List(items[from:to])
	}
	whole := d.ScalarText()
	m.Spend(len(whole))
	from, to = clampRange(from, to, utf8.RuneCountInString(whole))
	rest := skipCharacters(whole, from)
	return Text(rest[:len(rest)-len(skipCharacters(rest, to-from))])
}

func clampRange(from, to, length int) (start, end int) {
	clamp := func(i int) int {
		if i < 0 {
			i += length
		}
		return min(max(i, 0), length)
	}
	return min(clamp(from), clamp(to)), clamp(to)
}

func skipCharacters(s string, n int) string {
	for ; n > 0; n-- {
		_, size := utf8.DecodeRuneInString(s)
		s = s[size:]
	}
	return s
}
