package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
)

type keysFlags struct {
	stageFlags
	reason operate.Reason
	after  *operate.Cursor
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
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error {
				page, err := stage.Keys(cmd.Context(), f.reason, f.after, int(f.limit))
				if err != nil {
					return err
				}
				return f.print(a, stage, page)
			})
		},
	}
	f.register(cmd)
	reasonFlag(cmd, &f.reason, "only the keys with this `REASON`: a kind of wait, or the reason of the dead letter that parks them")
	cmd.Flags().Uint32VarP(&f.limit, "limit", "n", 50, "list at most `N` keys; 0 lists all")
	textFlag(cmd, &f.after, "after", "list the next page, starting at the `CURSOR` that the previous page printed")
	return cmd
}

func (f *keysFlags) print(a *app, stage *operate.Stage, page operate.KeyPage) error {
	if f.json {
		return printJSON(a.stdout, page)
	}
	if len(page.Keys) == 0 {
		if f.reason == "" {
			printLine(a.stdout, "No key is waiting.")
		} else {
			printLine(a.stdout, "No key is waiting with the reason %s.", f.reason)
		}
		return nil
	}
	t := newTable("KEY", "WAIT", "FOR", "HELD", "WHY")
	for _, status := range page.Keys {
		t.add(showKey(&status.Key), status.Wait, age(status.Since), status.Held, shorten(stage.Why(status)))
	}
	err := t.print(a.stdout)
	if page.Next != nil {
		words := []string{"keys", "--limit", fmt.Sprint(f.limit), "--after", page.Next.String()}
		if f.reason != "" {
			words = append(words, "--reason", string(f.reason))
		}
		printLine(a.stdout, "For more: %s", f.invocation(a).Line(nil, words...))
	}
	return err
}
