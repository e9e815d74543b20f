package cli

import (
	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
)

func dlqCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dlq",
		Short: "List or retry dead letters, the records that failed",
		Long:  "A dead letter is a record that a stage could not process. It is open until an operator retries or skips it.",
		Args:  noArguments,
		RunE: func(*cobra.Command, []string) error {
			return usageErrorf("dlq needs a subcommand: use `dlq list` or `dlq replay`")
		},
	}
	cmd.AddCommand(dlqListCommand(a), dlqReplayCommand(a))
	return cmd
}

// letterFlags adds the flags by which `dlq list` and `dlq replay` pick dead letters. Call it after setting cmd.Args.
func letterFlags(cmd *cobra.Command, f *operate.Filter) {
	reasonFlag(cmd, &f.Reason, "only the dead letters with this `REASON`, such as rejected or exhausted; parked picks those that stop their keys")
	cmd.Flags().Func("key", "only the dead letters of this `KEY`", func(text string) error {
		f.Key = new(operate.Key) // Unlike the other flags, an empty one is a value: the empty key.
		return f.Key.UnmarshalText([]byte(text))
	})
	textFlag(cmd, &f.ID, "id", "only the dead letter with this `ID`, such as 3-17")
	cmd.Flags().StringVar(&f.Error, "error", "", "only the dead letters whose error contains `TEXT`")
	momentFlag(cmd, &f.Since, "since", "only the dead letters written at or after `TIME`: a date, a time with its zone, or an age such as 90m")
	momentFlag(cmd, &f.Until, "until", "only the dead letters written before `TIME`, which is given as for --since")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if wait := f.Reason.Wait(); wait != stored.NotWaiting && wait != stored.Parked {
			return usageErrorf("%s is a kind of wait, not a reason for a dead letter; `eosproc keys --reason %[1]s` lists the keys with that wait", wait)
		}
		return nil
	})
}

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
	t := newTable("ID", "WRITTEN", "STATUS", "KEY", "REASON", "ORIGIN", "ERROR")
	for _, l := range list.Letters {
		status := "closed"
		if l.Parks {
			status = "parks"
		} else if l.Open {
			status = "open"
		}
		t.add(l.ID, timestamp(l.Written), status, showKey(l.Key), l.Reason, l.Record.Origin, shorten(l.Error))
	}
	err := t.print(a.stdout)
	if more := list.Total - len(list.Letters); more > 0 {
		printLine(a.stdout, "... and %d more; --limit 0 lists all", more)
	}
	return err
}

func dlqReplayCommand(a *app) *cobra.Command {
	var f sendFlags
	var filter operate.Filter
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Retry the open dead letters, in the order they were written",
		Long: "Retry the open dead letters, in the order they were written.\n" +
			"A dead letter that was already retried or skipped is closed, and is never replayed.",
		Example: "  eosproc dlq replay --dry-run\n  eosproc dlq replay --reason exhausted --error 503",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.send(cmd.Context(), a, func(stage *operate.Stage) (operate.Plan, error) {
				return stage.PlanLetters(cmd.Context(), stored.Retry, filter)
			})
		},
	}
	f.register(cmd)
	f.registerForce(cmd)
	letterFlags(cmd, &filter)
	return cmd
}
