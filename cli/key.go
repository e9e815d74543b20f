package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
)

// keyReport prints a report as text.
type keyReport struct {
	operate.KeyReport
	why string
}

func keyCommand(a *app) *cobra.Command {
	var f stageFlags
	cmd := &cobra.Command{
		Use:   "key KEY",
		Short: "Show all about one key, and the commands that move it on",
		Long: "Show what a key waits for, its state, its held records and dead letters, and what operators did to it.\n" +
			"The output ends with the commands that move the key on.\n" +
			"Write the key as `eosproc keys` shows it: \\n for a newline, \\xNN for any byte, \\\\ for a backslash.",
		Example: "  eosproc key A1",
		Args:    cobra.MatchAll(atLeastOne("KEY"), atMostOne("KEY")),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := keyArgument(args)
			if err != nil {
				return err
			}
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error {
				r, err := stage.Key(cmd.Context(), *key, f.invocation(a))
				switch {
				case err != nil:
					return err
				case f.json:
					return printJSON(a.stdout, r)
				}
				return (&keyReport{r, stage.Why(r.KeyStatus)}).print(a.stdout)
			})
		},
	}
	f.register(cmd)
	return cmd
}

func (r *keyReport) print(w io.Writer) error {
	return cmp.Or(r.printFacts(w), r.printHeld(w), r.printLetters(w), r.printCalls(w), r.printAudits(w), r.printAdvice(w))
}

func showRange(r [2]int64) string {
	if r[0] == r[1] {
		return fmt.Sprint(r[0])
	}
	return fmt.Sprintf("%d-%d", r[0], r[1])
}

func (r *keyReport) printFacts(w io.Writer) error {
	t := newTable(w)
	t.row("key", showKey(&r.Key))
	t.row("owner", fmt.Sprintf("stage %s, task %d", r.Stage, r.Task))
	switch {
	case !r.Known:
		t.row("wait", "none: nothing is stored for this key")
	case r.Wait == stored.NotWaiting:
		t.row("wait", "none")
	default:
		t.row("wait", fmt.Sprintf("%s for %s, since %s", r.Wait, age(r.Since), timestamp(r.Since)))
		t.row("why", r.why)
	}
	if r.Position != "" {
		t.row("position", r.Position)
	}
	if r.Expected != nil {
		t.row("expects", fmt.Sprint("number ", *r.Expected))
	}
	if len(r.Missing) > 0 {
		var ranges []string
		for _, missing := range r.Missing {
			ranges = append(ranges, showRange(missing))
		}
		t.row("missing", strings.Join(ranges, ", "))
	}
	if !r.Finished.IsZero() {
		t.row("finished", timestamp(r.Finished))
	}
	for _, name := range slices.Sorted(maps.Keys(r.State)) {
		t.row("state."+name, shorten(string(r.State[name])))
	}
	return t.end()
}

func section(w io.Writer, title string, shown int, total int64) {
	if int64(shown) < total {
		title += fmt.Sprintf(" (the first %d of %d)", shown, total)
	}
	fmt.Fprintf(w, "\n%s\n", title)
}

func showNumber(r operate.Record) string {
	if r.Number == nil {
		return "-"
	}
	return fmt.Sprint(*r.Number)
}

func showValue(r operate.Record) string {
	return orNull(r.Bytes(), func(value []byte) string { return shorten(string(value)) })
}

func (r *keyReport) printHeld(w io.Writer) error {
	if len(r.Records) == 0 {
		return nil
	}
	section(w, "Held records", len(r.Records), r.Held)
	t := newTable(w, "NUMBER", "ORIGIN", "ARRIVED", "VALUE")
	for _, held := range r.Records {
		t.row(showNumber(held), held.Origin, timestamp(held.Arrived), showValue(held))
	}
	return t.end()
}

func (r *keyReport) printLetters(w io.Writer) error {
	if len(r.Letters) == 0 {
		return nil
	}
	section(w, "Open dead letters", len(r.Letters), r.OpenLetters)
	t := newTable(w)
	for _, l := range r.Letters {
		what, from := string(l.Reason), "from "+l.Record.Origin.String()
		if l.Attempts > 0 {
			what += " after " + count(l.Attempts, "attempt")
		}
		if l.Record.Number != nil {
			from = fmt.Sprintf("number %d, %s", *l.Record.Number, from)
		}
		t.row(l.ID, what+", at "+timestamp(l.Written))
		t.row("", from)
		t.row("", "error: "+l.Error)
		t.row("", "value: "+showValue(l.Record))
	}
	return t.end()
}

func (r *keyReport) printCalls(w io.Writer) error {
	records := slices.Clone(r.Records)
	for _, l := range r.Letters {
		records = append(records, l.Record)
	}
	if !slices.ContainsFunc(records, func(r operate.Record) bool { return len(r.Calls) > 0 }) {
		return nil
	}
	section(w, "Calls", 0, 0)
	t := newTable(w, "ORIGIN", "STEP", "OUTCOME", "FIRST CALLED", "IDEMPOTENCY KEY")
	for _, held := range records {
		for _, call := range held.Calls {
			t.row(held.Origin, call.Step, call.Outcome, timestamp(call.Since), call.IdempotencyKey)
		}
	}
	return t.end()
}

func (r *keyReport) printAudits(w io.Writer) error {
	if len(r.Audits) == 0 {
		return nil
	}
	section(w, "What operators did", 0, 0)
	t := newTable(w, "TIME", "BY", "ACTION", "RESULT")
	for _, audit := range r.Audits {
		if audit.Corrected {
			audit.Action += " --value"
		}
		if audit.NewKey != "" {
			audit.Action += " --new-key " + audit.NewKey
		}
		if audit.Force {
			audit.Action += " --force"
		}
		t.row(timestamp(audit.Time), audit.By, audit.Action, audit.Result)
	}
	return t.end()
}

func (r *keyReport) printAdvice(w io.Writer) error {
	if len(r.Next) > 0 {
		section(w, "Next", 0, 0)
	}
	t := newTable(w)
	for _, next := range r.Next {
		t.row(next.Command, "# "+next.Does)
	}
	return t.end()
}
