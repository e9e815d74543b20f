package expression

import "github.com/expr-lang/expr/ast"

// loop is a call such as sum(list, .price), whose second argument is evaluated for each element.
type loop struct {
	list, body func(*Scope) datum
	third      func(*Scope) datum // the order of sortBy, or the first value of reduce
	slot       int                // of #, followed by #index and #acc
}

var loops = map[string]func(*Scope, *loop) datum{
	"all":           func(s *Scope, l *loop) datum { return boolean(!l.search(s, false, true).found) },
	"any":           func(s *Scope, l *loop) datum { return boolean(l.search(s, true, true).found) },
	"none":          func(s *Scope, l *loop) datum { return boolean(!l.search(s, true, true).found) },
	"one":           func(s *Scope, l *loop) datum { return boolean(l.search(s, true, false).count == 1) },
	"count":         func(s *Scope, l *loop) datum { return integer(l.search(s, true, false).count) },
	"find":          func(s *Scope, l *loop) datum { return l.search(s, true, true).item },
	"findIndex":     func(s *Scope, l *loop) datum { return l.search(s, true, true).index },
	"findLast":      func(s *Scope, l *loop) datum { return l.search(s, true, false).item },
	"findLastIndex": func(s *Scope, l *loop) datum { return l.search(s, true, false).index },
	"filter":        filterLoop,
	"map":           mapLoop,
	"sum":           sumLoop,
	"sortBy":        sortByLoop,
	"groupBy":       groupByLoop,
	"reduce":        reduceLoop,
}

// loop relies on the parser, which has checked the number of arguments.
func (b *builder) loop(name string, run func(*Scope, *loop) datum, arguments []ast.Node) node {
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
	return node{eval: func(s *Scope) datum { return run(s, l) }}
}

// loopList builds the list of a loop. A name cannot be made from the elements of a list that is absent.
func (b *builder) loopList(name string, tree ast.Node) func(*Scope) datum {
	var list node
	switch name {
	case "map", "sortBy", "groupBy", "reduce":
		list = b.part(tree)
	default:
		done := b.inspect()
		list = b.build(tree)
		done()
		if name == "filter" {
			list = b.asPart(list, tree)
		}
	}
	return list.operand
}

func (l *loop) apply(s *Scope, item datum, index int, accumulated datum) datum {
	s.locals = append(s.locals[:l.slot], item, integer(index), accumulated)
	return l.body(s)
}

// each visits every element with the body's result for it, until visit returns false.
func (l *loop) each(s *Scope, visit func(index int, item, result datum) bool) {
	index := -1
	s.eachElement(l.list(s), func(item datum) bool {
		index++
		return visit(index, item, l.apply(s, item, index, datum{}))
	})
}

type match struct {
	found       bool
	count       int
	item, index datum
}

// search finds the first or the last element for which the body is want.
func (l *loop) search(s *Scope, want, first bool) (m match) {
	l.each(s, func(index int, item, result datum) bool {
		if result.truth() == want {
			m = match{found: true, count: m.count + 1, item: item, index: integer(index)}
		}
		return !first || !m.found
	})
	return m
}

func (l *loop) collect(s *Scope) (items, results []datum) {
	l.each(s, func(_ int, item, result datum) bool {
		items, results = append(items, item), append(results, result)
		return true
	})
	return items, results
}

func filterLoop(s *Scope, l *loop) datum {
	items, results := l.collect(s)
	kept := items[:0]
	for i, item := range items {
		if results[i].truth() {
			kept = append(kept, item)
		}
	}
	return s.list(kept)
}

func mapLoop(s *Scope, l *loop) datum {
	_, results := l.collect(s)
	return s.list(results)
}

func sumLoop(s *Scope, l *loop) datum {
	total := integer(0)
	l.each(s, func(_ int, _, result datum) bool {
		total = add(total, result.number())
		return true
	})
	return total
}

func sortByLoop(s *Scope, l *loop) datum {
	order := text("asc")
	if l.third != nil {
		order = l.third(s)
	}
	items, ranks := l.collect(s)
	return s.sorted(items, ranks, order)
}

func groupByLoop(s *Scope, l *loop) datum {
	var m members
	groups := map[string][]datum{}
	l.each(s, func(_ int, item, result datum) bool {
		name := result.text()
		s.spend(len(name))
		m.set(name, datum{})
		groups[name] = append(groups[name], item)
		return true
	})
	for name, group := range groups {
		m.set(name, s.list(group))
	}
	return s.object(m)
}

func reduceLoop(s *Scope, l *loop) (accumulated datum) {
	if l.third != nil {
		accumulated = l.third(s)
	}
	index := 0
	for item := range s.elements(l.list(s)) {
		if index == 0 && l.third == nil {
			accumulated = item
		} else {
			accumulated = l.apply(s, item, index, accumulated)
		}
		index++
	}
	return accumulated
}
