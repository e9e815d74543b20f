package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Problem is one thing that is wrong with a topology. It never holds a password or a variable's value.
type Problem struct {
	File       string `json:"file"`
	Line       int    `json:"line"`   // from 1; 0 if the problem is with the whole file
	Column     int    `json:"column"` // from 1; 0 if unknown
	Message    string `json:"message"`
	Suggestion string `json:"suggestion,omitempty"`
}

// String formats the problem on one line, as compilers do.
func (p Problem) String() string {
	text := p.File
	for _, n := range []int{p.Line, p.Column} {
		if n > 0 {
			text += fmt.Sprintf(":%d", n)
		}
	}
	text += ": " + p.Message
	if p.Suggestion != "" {
		text += "; " + p.Suggestion
	}
	return text
}

// Problems is everything that is wrong with a topology, in the order of the file.
type Problems []Problem

// Error lists the problems, one a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// sorted also drops the repeats that come from using a faulty anchor several times.
func (ps Problems) sorted() Problems {
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(ps)
}

// oneLine keeps text from the file from breaking a line or steering a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
