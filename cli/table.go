package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/printable"
)

// table aligns rows whose cells may hold anything that a user wrote.
type table struct{ out *tabwriter.Writer }

func newTable(w io.Writer, heads ...any) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(heads) > 0 {
		t.row(heads...)
	}
	return t
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable.Text(fmt.Append(nil, cell))
	}
	fmt.Fprintln(t.out, strings.Join(texts, "\t"))
}

func (t table) end() error { return t.out.Flush() }

// shorten cuts a text to fit a table's last column.
func shorten(text string) string {
	const most = 120
	count := 0
	for at := range text {
		if count++; count > most {
			return text[:at] + "..."
		}
	}
	return text
}

// age says how long ago a time was, or "-" for the zero time.
func age(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return operate.Roughly(time.Since(t))
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
