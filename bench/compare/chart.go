package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"os"
	"slices"
	"strings"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

// The layout of a chart, in pixels.
const (
	longestBar    = 400
	barPitch      = 30
	headingHeight = 40
)

// chart is panels of horizontal bars, one below the other. Each panel has its own scale, from zero.
type chart struct {
	Title  string
	Panels []panel
	Height int
}

type panel struct {
	Heading string
	Y       int
	Bars    []bar
}

type bar struct {
	Label, Value string
	Y, Width     int
	Ours         bool

	size float64
}

func throughputChart(all results) chart {
	c := chart{Title: "Committed records a second"}
	bars := barsOf(rowNamed("base"), rate, all)
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(b.size, a.size) })
	c.add("Records a second, exactly once (more is better)", bars)
	return c
}

func latencyChart(all results) chart {
	c := chart{Title: "Latency at the 99th percentile"}
	for _, r := range []row{rowNamed("latency-1"), rowNamed("latency-12")} {
		c.add("p99 latency in ms, "+r.title+" (less is better)", barsOf(r, p99, all))
	}
	return c
}

func sweepChart(all results) chart {
	c := chart{Title: "What the size of a transaction costs"}
	c.add("Records a second, by commit_records (more is better)", barsOf(rowNamed("records"), rate, all))
	c.add("p99 latency in ms, by commit_interval (less is better)", barsOf(rowNamed("interval"), p99, all))
	return c
}

func barsOf(r row, figure metric, all results) (bars []bar) {
	for _, e := range r.entries {
		if m := all.find(r.name, e.name); m.usable() {
			size := m.median(figure)
			bars = append(bars, bar{Label: strings.ReplaceAll(e.label, "`", ""), Value: figure.number(size), Ours: e.peer == nil, size: size})
		}
	}
	return bars
}

func (c *chart) add(heading string, bars []bar) {
	if len(bars) == 0 {
		return
	}
	largest := slices.MaxFunc(bars, func(a, b bar) int { return cmp.Compare(a.size, b.size) }).size
	for i := range bars {
		bars[i].Y = headingHeight + i*barPitch
		bars[i].Width = max(1, int(longestBar*bars[i].size/largest))
	}
	c.Panels = append(c.Panels, panel{Heading: heading, Y: c.Height, Bars: bars})
	c.Height += headingHeight + len(bars)*barPitch + barPitch/3
}

func (c chart) write(file string) error {
	var svg bytes.Buffer
	if err := chartTemplate.Execute(&svg, c); err != nil {
		return err
	}
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
