package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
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
		Use:   "keys",
		Short: "List the waiting keys, longest wait first, and what each waits for",
		Long: "List the waiting keys, longest wait first. While a key waits, its records are held, and other keys go on.\n" +
			"A key has one of these waits:\n" +
			"  gap     a sequence number is missing\n" +
			"  retry   a step failed, and will be tried again\n" +
			"  parked  a record became a dead letter, which an operator must retry or skip\n" +
			"  busy    a call or handler has not returned, or the task is working through the held records\n" +
			"  clock   an earlier record may still be unread, because an input is behind",
		Example: "  eosproc keys\n  eosproc keys --reason parked --json",
		Args:    noArguments,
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
				return f.print(a, stage, page)
			})
		},
	}
	f.register(cmd)
	f.reason.register(cmd, "only the keys with this `REASON`: a kind of wait, or the reason of the dead letter that parks them")
	cmd.Flags().Uint32VarP(&f.limit, "limit", "n", 50, "list at most `N` keys; 0 lists all")
	cmd.Flags().StringVar(&f.after, "after", "", "list the next page, starting at the `CURSOR` that the previous page printed")
	return cmd
}

func (f *keysFlags) print(a *app, stage *operate.Stage, page operate.KeyPage) error {
	if f.json {
		return printJSON(a.stdout, page)
	}
	if len(page.Keys) == 0 {
		if f.reason.Reason == "" {
			printLine(a.stdout, "No key is waiting.")
		} else {
			printLine(a.stdout, "No key is waiting with the reason %s.", f.reason.Reason)
		}
		return nil
	}
	t := newTable(a.stdout, "KEY", "WAIT", "FOR", "HELD", "WHY")
	for _, story := range page.Keys {
		t.row(showKey(&story.Key), story.Wait, age(story.Since), story.Held, shorten(stage.Why(story)))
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

func showRange(r [2]int64) string {
	if r[0] == r[1] {
		return fmt.Sprint(r[0])
	}
	return fmt.Sprintf("%d-%d", r[0], r[1])
}
