package cli

import (
	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
)

func dlqListCommand(a *app) *cobra.Command {
	var (
		f      stageFlags
		filter operate.Filter
		all    bool
		limit  uint32
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the open dead letters, oldest first",
		Long: "List the open dead letters, oldest first. The column STATUS is one of:\n" +
			"  parks   open, and the key's later records wait until it is retried or skipped\n" +
			"  open    not yet retried or skipped, but its key goes on\n" +
			"  closed  already retried or skipped; shown only with --all",
		Example: "  eosproc dlq list --reason rejected --since 2h\n  eosproc dlq list --all --key A1 --json",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error {
				list, err := stage.Letters(cmd.Context(), filter, all, int(limit))
				if err != nil {
					return err
				}
				return printLetters(a, list, f.json)
			})
		},
	}
	f.register(cmd)
	letterFlags(cmd, &filter)
	cmd.Flags().BoolVar(&all, "all", false, "also list the dead letters that were retried or skipped, which are read from the dead-letter topic")
	cmd.Flags().Uint32VarP(&limit, "limit", "n", 100, "list at most `N` dead letters; 0 lists all")
	return cmd
}

func printLetters(a *app, list operate.LetterList, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, list)
	}
	if list.Total == 0 {
		printLine(a.stdout, "No dead letters to show.")
		return nil
	}
	t := newTable(a.stdout, "ID", "WRITTEN", "STATUS", "KEY", "REASON", "ORIGIN", "ERROR")
	for _, l := range list.Letters {
		status := "closed"
		if l.Parks {
			status = "parks"
		} else if l.Open {
			status = "open"
		}
		t.row(l.ID, timestamp(l.Written), status, showKey(l.Key), l.Reason, l.Record.Origin, shorten(l.Error))
	}
	err := t.end()
	if more := list.Total - len(list.Letters); more > 0 {
		printLine(a.stdout, "... and %d more; --limit 0 lists all", more)
	}
	return err
}
