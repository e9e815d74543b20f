package expression

import (
	"slices"
	"strings"
	"unicode/utf8"
)

var listFunctions = map[string]function{
	"len":       {least: 1, most: 1, picks: true, run: length},
	"type":      {least: 1, most: 1, isText: true, picks: true, run: typeName},
	"first":     picking(unary(func(s *Scope, list datum) datum { return s.element(list, 0) })),
	"last":      picking(unary(func(s *Scope, list datum) datum { return s.element(list, -1) })),
	"get":       picking(nullable(2, 2, func(s *Scope, args []datum) datum { return s.get(args[0], args[1]) })),
	"take":      nullable(2, 2, func(s *Scope, args []datum) datum { return s.slice(args[0], 0, max(args[1].whole(), 0)) }),
	"reverse":   unary(reverse),
	"uniq":      unary(uniq),
	"sort":      nullable(1, 2, sortList),
	"flatten":   nullable(1, 1, flatten),
	"concat":    {least: 1, most: many, combines: true, run: concat},
	"merge":     {least: 1, most: many, combines: true, run: func(s *Scope, args []datum) datum { return s.object(s.members(args...)) }},
	"fromPairs": unary(fromPairs),
	"keys":      memberLister(func(_ *Scope, name, _ datum) datum { return name }),
	"values":    memberLister(func(_ *Scope, _, value datum) datum { return value }),
	"toPairs":   memberLister(func(s *Scope, name, value datum) datum { return s.list([]datum{name, value}) }),
}

func length(s *Scope, args []datum) datum {
	switch d := args[0]; d.kind {
	case kindObject:
		return integer(len(s.members(d).names))
	case kindList, kindNull:
		n := 0
		for range s.elements(d) {
			n++
		}
		return integer(n)
	default:
		return integer(utf8.RuneCountInString(d.scalarText()))
	}
}

// typeName uses expr-lang's names.
func typeName(_ *Scope, args []datum) datum {
	d := args[0]
	if d.kind == kindNumber && strings.ContainsAny(d.text(), ".eE") {
		return text("float")
	}
	return text([...]string{"nil", "bool", "int", "string", "array", "map"}[d.kind])
}

func reverse(s *Scope, list datum) datum {
	items := slices.Collect(s.elements(list))
	slices.Reverse(items)
	return s.list(items)
}

// uniq keeps the first of equal elements. A number and text never count as equal here, since that
// relation is not transitive.
func uniq(s *Scope, list datum) datum {
	type identity struct {
		kind kind
		text string
	}
	seen := map[identity]bool{}
	return s.list(slices.DeleteFunc(slices.Collect(s.elements(list)), func(d datum) bool {
		id := identity{d.kind, d.text()}
		if d.kind == kindNumber {
			id.text = string(appendNumberPosition(nil, d.number()))
		}
		repeated := seen[id]
		seen[id] = true
		return repeated
	}))
}

func sortList(s *Scope, args []datum) datum {
	items, order := slices.Collect(s.elements(args[0])), text("asc")
	if len(args) > 1 {
		order = args[1]
	}
	return s.sorted(items, items, order)
}

// sorted lists items in the order of their ranks, and keeps the order of equal ones.
func (s *Scope) sorted(items, ranks []datum, order datum) datum {
	direction := 1
	if name := order.text(); name == "desc" {
		direction = -1
	} else if name != "asc" {
		failWanting(`"asc" or "desc"`, order)
	}
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(i, j int) int { return direction * compare(ranks[i], ranks[j]) })
	return s.list(mapSlice(indexes, func(i int) datum { return items[i] }))
}

func flatten(s *Scope, args []datum) datum {
	var leaves []datum
	s.eachLeaf(args, func(d datum) { leaves = append(leaves, d) })
	return s.list(leaves)
}

func concat(s *Scope, lists []datum) datum {
	var items []datum
	for _, list := range lists {
		items = slices.AppendSeq(items, s.elements(list))
	}
	return s.list(items)
}

func fromPairs(s *Scope, pairs datum) datum {
	var m members
	for pair := range s.elements(pairs) {
		parts := slices.Collect(s.elements(pair))
		if len(parts) != 2 {
			failWanting("a name and a value", pair)
		}
		m.set(parts[0].scalarText(), parts[1])
	}
	return s.object(m)
}

func memberLister(item func(s *Scope, name, value datum) datum) function {
	return unary(func(s *Scope, object datum) datum {
		m := s.members(object)
		return s.list(mapSlice(m.names, func(name string) datum { return item(s, text(name), m.values[name]) }))
	})
}
