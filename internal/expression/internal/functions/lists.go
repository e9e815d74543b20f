package functions

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

func length(m *datum.Meter, args []datum.Value) datum.Value {
	switch d := args[0]; d.Kind {
	case datum.KindObject:
		return datum.Int(len(m.Members(d).Names))
	case datum.KindList, datum.KindNull:
		n := 0
		for range m.Elements(d) {
			n++
		}
		return datum.Int(n)
	default:
		return datum.Int(utf8.RuneCountInString(d.ScalarText()))
	}
}

// typeName uses expr-lang's names.
func typeName(_ *datum.Meter, args []datum.Value) datum.Value {
	d := args[0]
	if d.Kind == datum.KindNumber && strings.ContainsAny(d.Text(), ".eE") {
		return datum.Text("float")
	}
	return datum.Text([...]string{"nil", "bool", "int", "string", "array", "map"}[d.Kind])
}

func reverse(m *datum.Meter, list datum.Value) datum.Value {
	items := slices.Collect(m.Elements(list))
	slices.Reverse(items)
	return m.List(items)
}

// uniq keeps the first of equal elements. A number and text never count as equal here, since that
// relation is not transitive.
func uniq(m *datum.Meter, list datum.Value) datum.Value {
	type identity struct {
		kind datum.Kind
		text string
	}
	seen := map[identity]bool{}
	return m.List(slices.DeleteFunc(slices.Collect(m.Elements(list)), func(d datum.Value) bool {
		id := identity{d.Kind, d.Text()}
		if d.Kind == datum.KindNumber {
			id.text = fmt.Sprint(d.Number().Digits(nil))
		}
		repeated := seen[id]
		seen[id] = true
		return repeated
	}))
}

func sortList(m *datum.Meter, args []datum.Value) datum.Value {
	items, direction := slices.Collect(m.Elements(args[0])), datum.Text("asc")
	if len(args) > 1 {
		direction = args[1]
	}
	return m.Sorted(items, items, direction)
}

func flatten(m *datum.Meter, args []datum.Value) datum.Value {
	var leaves []datum.Value
	eachLeaf(m, args, func(d datum.Value) { leaves = append(leaves, d) })
	return m.List(leaves)
}

func concat(m *datum.Meter, lists []datum.Value) datum.Value {
	var items []datum.Value
	for _, list := range lists {
		items = slices.AppendSeq(items, m.Elements(list))
	}
	return m.List(items)
}

func fromPairs(m *datum.Meter, pairs datum.Value) datum.Value {
	var members datum.Members
	for pair := range m.Elements(pairs) {
		parts := slices.Collect(m.Elements(pair))
		if len(parts) != 2 {
			datum.FailWanting("a name and a value", pair)
		}
		members.Set(parts[0].ScalarText(), parts[1])
	}
	return m.Object(members)
}

func memberLister(item func(m *datum.Meter, name, value datum.Value) datum.Value) Function {
	return unary(func(m *datum.Meter, object datum.Value) datum.Value {
		members := m.Members(object)
		return m.List(datum.Map(members.Names, func(name string) datum.Value { return item(m, datum.Text(name), members.Values[name]) }))
	})
}

func take(m *datum.Meter, args []datum.Value) datum.Value {
	return m.Slice(args[0], 0, max(args[1].Whole(), 0))
}

func merge(m *datum.Meter, objects []datum.Value) datum.Value { return m.Object(m.Members(objects...)) }
