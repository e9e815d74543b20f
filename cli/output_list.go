package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/internal/ops/operate"
)

// list prints any number of rows as they come, as a table or as a list within one JSON object. It prints nothing
// before its first row, so a command that fails early leaves no half of a document.
type list struct {
	out  *bufio.Writer
	rows int64

	json bool
	// before is an object with the fields that precede the list, whose name is field.
	before any
	field  string

	table table
}

// alignedRows is how many rows of a table are aligned with each other, which means holding them in memory.
const alignedRows = 500

type stageNamed struct {
	Stage string `json:"stage"`
}

func newList(a *app, asJSON bool, before any, field string, heads ...any) *list {
	return &list{out: bufio.NewWriterSize(belowBar{a}, 64<<10), json: asJSON, before: before, field: field, table: table{heads: heads}}
}

// belowBar removes the progress bar before it writes, in case both go to one terminal.
type belowBar struct{ *app }

func (w belowBar) Write(p []byte) (int, error) {
	if w.bar.shows() && isTerminal(w.stdout) {
		w.bar.clear()
	}
	return w.stdout.Write(p)
}

func (l *list) addRow(cells ...any) error {
	l.table.add(cells...)
	if l.rows++; len(l.table.rows) < alignedRows {
		return nil
	}
	return l.flushRows()
}

func (l *list) flushRows() (err error) {
	if len(l.table.rows) > 0 {
		err = l.table.print(l.out)
	}
	l.table = table{}
	return cmp.Or(err, l.out.Flush())
}

func (l *list) addJSON(item any) error {
	encoded, err := encodeJSON(item)
	if err != nil {
		return err
	}
	if l.rows++; l.rows == 1 {
		l.beginJSON()
	} else {
		fmt.Fprint(l.out, ",")
	}
	_, err = l.out.Write(encoded)
	return err
}

func (l *list) beginJSON() {
	if fields := fieldsOf(l.before); fields != "" {
		fmt.Fprintf(l.out, "{%s,%q:[", fields, l.field)
	} else {
		fmt.Fprintf(l.out, "{%q:[", l.field)
	}
}

// end takes an object with the fields that follow the list, and the error that ended the list. After an error, the
// JSON stays unfinished, so that no script takes it for the whole list.
func (l *list) end(after any, err error) error {
	if l.json && err == nil {
		if l.rows == 0 {
			l.beginJSON()
		}
		if fields := fieldsOf(after); fields != "" {
			fmt.Fprintf(l.out, "],%s}\n", fields)
		} else {
			fmt.Fprintln(l.out, "]}")
		}
	}
	return cmp.Or(err, l.flushRows())
}

// fieldsOf returns an object's JSON without its braces.
func fieldsOf(object any) string {
	encoded, _ := encodeJSON(object) // These are this package's own few objects, which cannot fail to encode.
	return string(encoded[1 : len(encoded)-1])
}

// pageWords completes the command that lists the next page. It gives times in full, as an age would move on.
func pageWords(words []string, f operate.Filter, limit int, next *operate.Cursor) []string {
	add := func(given bool, flag ...string) {
		if given {
			words = append(words, flag...)
		}
	}
	add(true, "--limit", fmt.Sprint(limit), "--after", next.String())
	add(f.Reason != "", "--reason", string(f.Reason))
	add(f.Key != nil, "--key", cmp.Or(f.Key, new(operate.Key)).String())
	add(f.Search != "", "--search", f.Search.String())
	add(f.Error != "", "--error", f.Error)
	add(!f.Since.IsZero(), "--since", exactly(f.Since))
	add(!f.Until.IsZero(), "--until", exactly(f.Until))
	add(f.Stuck, "--stuck")
	return words
}

func exactly(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
