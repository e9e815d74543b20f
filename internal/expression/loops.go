package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
)

// loop is a call such as sum(list, .price), whose second argument is evaluated for each element.
type loop struct {
	list, body func(*Scope) datum.Value
	// third is the direction of sortBy, or the first value of reduce.
	third func(*Scope) datum.Value
	// slot is the index of # in Scope.locals. #index and #acc follow it.
	slot int
}

var loops = map[string]func(*Scope, *loop) datum.Value{
	"all":           func(s *Scope, l *loop) datum.Value { return datum.Bool(l.search(s, false, true).count == 0) },
	"any":           func(s *Scope, l *loop) datum.Value { return datum.Bool(l.search(s, true, true).count > 0) },
	"none":          func(s *Scope, l *loop) datum.Value { return datum.Bool(l.search(s, true, true).count == 0) },
	"one":           func(s *Scope, l *loop) datum.Value { return datum.Bool(l.search(s, true, false).count == 1) },
	"count":         func(s *Scope, l *loop) datum.Value { return datum.Int(l.search(s, true, false).count) },
	"find":          func(s *Scope, l *loop) datum.Value { return l.search(s, true, true).item },
	"findIndex":     func(s *Scope, l *loop) datum.Value { return l.search(s, true, true).index },
	"findLast":      func(s *Scope, l *loop) datum.Value { return l.search(s, true, false).item },
	"findLastIndex": func(s *Scope, l *loop) datum.Value { return l.search(s, true, false).index },
	"filter":        filterLoop,
	"map":           mapLoop,
	"sum":           sumLoop,
	"sortBy":        sortByLoop,
	"groupBy":       groupByLoop,
	"reduce":        reduceLoop,
}

// loop builds a call of one of the loops. The parser has checked the number of arguments.
func (b *builder) loop(name string, run func(*Scope, *loop) datum.Value, arguments []ast.Node) node {
	l := &loop{list: b.loopList(name, arguments[0])}
	var body ast.Node = &ast.PointerNode{}
	if len(arguments) > 1 {
		body = arguments[1]
	}
	names := []string{"#", "#index", ""}
	if name == "reduce" {
		names[2] = "#acc"
	}
	build := b.build
	if name == "map" || name == "groupBy" {
		build = b.part
	}
	built, slot := b.buildWith(build, body, names...)
	l.body, l.slot = built.operand, slot
	if len(arguments) > 2 {
		l.third = b.build(arguments[2]).eval
	}
	return node{eval: func(s *Scope) datum.Value { return run(s, l) }}
}

// loopList builds the list of a loop. A name cannot be made from the elements of a list that is absent.
func (b *builder) loopList(name string, tree ast.Node) func(*Scope) datum.Value {
	if name == "map" || name == "sortBy" || name == "groupBy" || name == "reduce" {
		return new(b.part(tree)).operand
	}
	list := b.inspected(tree)
	if name == "filter" {
		list = b.asPart(list, tree)
	}
	return list.operand
}

func (l *loop) apply(s *Scope, item datum.Value, index int, accumulated datum.Value) datum.Value {
	s.locals = append(s.locals[:l.slot], item, datum.Int(index), accumulated)
	return l.body(s)
}

// each visits every element with the body's result for it, until visit returns false.
func (l *loop) each(s *Scope, visit func(index int, item, result datum.Value) bool) {
	index := -1
	s.meter.EachElement(l.list(s), func(item datum.Value) bool {
		index++
		return visit(index, item, l.apply(s, item, index, datum.Value{}))
	})
}

// match says how many elements a search found, and which was the last of them.
type match struct {
	count       int
	item, index datum.Value
}

// search looks for the elements for which the body is want. With first, it stops at the first of them.
func (l *loop) search(s *Scope, want, first bool) (m match) {
	l.each(s, func(index int, item, result datum.Value) bool {
		if result.Truth() == want {
			m = match{count: m.count + 1, item: item, index: datum.Int(index)}
		}
		return !first || m.count == 0
	})
	return m
}

func (l *loop) collect(s *Scope) (items, results []datum.Value) {
	l.each(s, func(_ int, item, result datum.Value) bool {
		items, results = append(items, item), append(results, result)
		return true
	})
	return items, results
}

func filterLoop(s *Scope, l *loop) datum.Value {
	items, results := l.collect(s)
	kept := items[:0]
	for i, item := range items {
		if results[i].Truth() {
			kept = append(kept, item)
		}
	}
	return s.meter.List(kept)
}

func mapLoop(s *Scope, l *loop) datum.Value {
	_, results := l.collect(s)
	return s.meter.List(results)
}

func sumLoop(s *Scope, l *loop) datum.Value {
	total := datum.Int(0)
	l.each(s, func(_ int, _, result datum.Value) bool {
		total = datum.Add(total, result.Number())
		return true
	})
	return total
}

func sortByLoop(s *Scope, l *loop) datum.Value {
	direction := datum.Text("asc")
	if l.third != nil {
		direction = l.third(s)
	}
	items, ranks := l.collect(s)
	return s.meter.Sorted(items, ranks, direction)
}

func groupByLoop(s *Scope, l *loop) datum.Value {
	var m datum.Members
	groups := map[string][]datum.Value{}
	l.each(s, func(_ int, item, result datum.Value) bool {
		name := result.Text()
		s.meter.Spend(len(name))
		m.Set(name, datum.Value{}) // This fixes the group's place in the object.
		groups[name] = append(groups[name], item)
		return true
	})
	for name, group := range groups {
		m.Set(name, s.meter.List(group))
	}
	return s.meter.Object(m)
}

func reduceLoop(s *Scope, l *loop) (accumulated datum.Value) {
	if l.third != nil {
		accumulated = l.third(s)
	}
	index := 0
	for item := range s.meter.Elements(l.list(s)) {
		if index == 0 && l.third == nil {
			accumulated = item
		} else {
			accumulated = l.apply(s, item, index, accumulated)
		}
		index++
	}
	return accumulated
}
