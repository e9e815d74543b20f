package datum

import (
	"slices"
	"strings"
)

// Compare returns -1, 0 or +1. It compares numbers, quoted or not, by size, and other text by its bytes.
func Compare(a, b Value) int {
	if a.Kind != KindText || b.Kind != KindText {
		if a.Kind == KindNull || b.Kind == KindNull {
			Failf("cannot compare %v with %v: one side is %w; give it a default with ??", a, b, ErrMissing)
		}
		return CompareNumbers(a.Number(), b.Number())
	}
	x, aIsNumber := a.AsPlainNumber()
	if y, bIsNumber := b.AsPlainNumber(); aIsNumber && bIsNumber {
		return CompareNumbers(x, y)
	}
	return strings.Compare(a.Text(), b.Text())
}

// Equal is the == operator. A number or a boolean equals text that spells it, but two texts must be the same.
func (m *Meter) Equal(a, b Value) bool {
	switch {
	case a.Kind == KindText && b.Kind == KindText:
		return a.Text() == b.Text()
	case a.Kind == KindNull || b.Kind == KindNull:
		return a.Kind == b.Kind
	case a.Kind == KindNumber || b.Kind == KindNumber:
		x, aIsNumber := a.asNumber(numberSyntax)
		y, bIsNumber := b.asNumber(numberSyntax)
		return aIsNumber && bIsNumber && CompareNumbers(x, y) == 0
	case a.Kind == KindBool || b.Kind == KindBool:
		x, aIsBool := a.asBool()
		y, bIsBool := b.asBool()
		return aIsBool && bIsBool && x == y
	case a.Kind != b.Kind:
		return false
	}
	return a.s == b.s || m.equalParts(a, b)
}

func (m *Meter) equalParts(a, b Value) bool {
	if a.Kind == KindList {
		return slices.EqualFunc(slices.Collect(m.Elements(a)), slices.Collect(m.Elements(b)), m.Equal)
	}
	x, y := m.Members(a), m.Members(b)
	return len(x.Names) == len(y.Names) && !slices.ContainsFunc(x.Names, func(name string) bool {
		other, ok := y.Values[name]
		return !ok || !m.Equal(x.Values[name], other)
	})
}

// Has reports whether wanted is an element of a list, or a name in an object.
func (m *Meter) Has(wanted, in Value) (found bool) {
	if in.Kind != KindObject {
		m.EachElement(in, func(item Value) bool {
			found = m.Equal(wanted, item)
			return !found
		})
	} else if wanted.Kind != KindNull {
		wantedName := wanted.ScalarText()
		m.eachMember(in, func(name string, _ Value) { found = found || name == wantedName })
	}
	return found
}

// Sorted lists items by their ranks, "asc" or "desc". Items of equal rank stay as they were listed.
func (m *Meter) Sorted(items, ranks []Value, direction Value) Value {
	sign := 1
	if name := direction.Text(); name == "desc" {
		sign = -1
	} else if name != "asc" {
		FailWanting(`"asc" or "desc"`, direction)
	}
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(i, j int) int { return sign * Compare(ranks[i], ranks[j]) })
	return m.List(Map(indexes, func(i int) Value { return items[i] }))
}
