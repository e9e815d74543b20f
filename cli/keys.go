package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/core"
)

type keysFlags struct {
	stageFlags
	reason reasonFlag
	after  string
	limit  uint32
}

func keysCommand(a *app) *cobra.Command {
	var f keysFlags
	cmd := &cobra.Command{
		Use:     "keys",
		Short:   "List the keys that wait, oldest first, and why",
		Example: "  eosproc keys\n  eosproc keys --reason parked --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var after *operate.Cursor
			if f.after != "" {
				after = new(operate.Cursor)
				if err := after.UnmarshalText([]byte(f.after)); err != nil {
					return usageErrorf("--after: %v", err)
				}
			}
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error {
				page, err := stage.Keys(cmd.Context(), f.reason.Reason, after, int(f.limit))
				if err != nil {
					return err
				}
				return f.print(a, page)
			})
		},
	}
	f.register(cmd)
	f.reason.register(cmd, "only keys that wait for this: gap, retry, parked, busy, clock, or the reason of a dead letter that parks them")
	cmd.Flags().Uint32VarP(&f.limit, "limit", "n", 50, "list `N` keys; 0 lists all")
	cmd.Flags().StringVar(&f.after, "after", "", "go on from the `CURSOR` that ended the page before")
	return cmd
}

func (f *keysFlags) print(a *app, page operate.KeyPage) error {
	if f.json {
		return printJSON(a.stdout, page)
	}
	if len(page.Keys) == 0 {
		if f.reason.Reason == "" {
			printLine(a.stdout, "No key waits.")
		} else {
			printLine(a.stdout, "No key waits for the reason %s.", f.reason.Reason)
		}
		return nil
	}
	t := newTable(a.stdout, "KEY", "WAIT", "FOR", "HELD", "WHY")
	for _, story := range page.Keys {
		t.row(showKey(&story.Key), story.Wait, age(story.Since), story.Held, shorten(whyWaiting(story)))
	}
	if err := t.end(); err != nil {
		return err
	}
	if page.Next != nil {
		words := []string{"keys", "--limit", fmt.Sprint(f.limit), "--after", page.Next.String()}
		if f.reason.Reason != "" {
			words = append(words, "--reason", f.reason.String())
		}
		printLine(a.stdout, "For more: %s", f.invocation(a).Line(nil, words...))
	}
	return nil
}

func whyWaiting(s operate.Story) string {
	for _, l := range s.Letters {
		if l.Parks && s.Wait == core.Parked {
			return fmt.Sprintf("dead letter %s (%s): %s", l.ID, l.Reason, l.Error)
		}
	}
	switch {
	case s.Wait == core.Gap && len(s.Missing) > 0:
		return "missing " + showRange(s.Missing[0]) + s.Overdue()
	case s.Wait == core.Retrying:
		return fmt.Sprintf("%s failed, the next in %s: %s", count(s.Attempts, "attempt"), roughly(time.Until(s.NextAttempt)), s.LastError)
	case s.Wait == core.Clock:
		return operate.WaitsForClock
	}
	return "a step runs, or its records wait for their turn"
}

func showRange(r [2]int64) string {
	if r[0] == r[1] {
		return fmt.Sprint(r[0])
	}
	return fmt.Sprintf("%d-%d", r[0], r[1])
}
