package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/core"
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

// letterFlags pick dead letters.
type letterFlags struct {
	reason                         reasonFlag
	key, id, problem, since, until string
}

func (f *letterFlags) register(cmd *cobra.Command) {
	f.reason.register(cmd, "only the dead letters with this `REASON`, such as rejected or exhausted; parked picks those that stop their keys")
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", "only the dead letters of this `KEY`")
	flags.StringVar(&f.id, "id", "", "only the dead letter with this `ID`, such as 3-17")
	flags.StringVar(&f.problem, "error", "", "only the dead letters whose error contains `TEXT`")
	flags.StringVar(&f.since, "since", "", "only the dead letters written at or after `TIME`: a date, a time with its zone, or an age such as 90m")
	flags.StringVar(&f.until, "until", "", "only the dead letters written before `TIME`, which is given as for --since")
}

func (f *letterFlags) filter(cmd *cobra.Command) (filter operate.Filter, err error) {
	filter = operate.Filter{Reason: f.reason.Reason, Error: f.problem}
	if wait := f.reason.Wait(); wait != core.NotWaiting && wait != core.Parked {
		return filter, usageErrorf("%s is a kind of wait, not a reason for a dead letter; `eosproc keys --reason %[1]s` lists the keys with that wait", wait)
	}
	if filter.ID, err = parseLetterID(f.id); err == nil && cmd.Flags().Changed("key") {
		filter.Key, err = parseKey(f.key)
	}
	return filter, cmp.Or(err, readMoment("--since", f.since, &filter.Since), readMoment("--until", f.until, &filter.Until))
}

// run makes a command's body, which checks the filter before it opens the stage.
func (f *letterFlags) run(a *app, where *stageFlags, use func(context.Context, *operate.Stage, operate.Filter) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		filter, err := f.filter(cmd)
		if err != nil {
			return err
		}
		return where.with(cmd.Context(), a, func(stage *operate.Stage) error { return use(cmd.Context(), stage, filter) })
	}
}

func readMoment(flag, text string, into *time.Time) error {
	moment, ok := parseMoment(text)
	if *into = moment; !ok && text != "" {
		return usageErrorf("%s is %q; use %s", flag, text, momentForms)
	}
	return nil
}

func dlqListCommand(a *app) *cobra.Command {
	var (
		f     stageFlags
		which letterFlags
		all   bool
		limit uint32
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
		RunE: which.run(a, &f, func(ctx context.Context, stage *operate.Stage, filter operate.Filter) error {
			list, err := stage.Letters(ctx, filter, all, int(limit))
			switch {
			case err != nil:
				return err
			case f.json:
				return printJSON(a.stdout, list)
			}
			return printLetters(a, list)
		}),
	}
	f.register(cmd)
	which.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "also list the dead letters that were retried or skipped, which are read from the dead-letter topic")
	cmd.Flags().Uint32VarP(&limit, "limit", "n", 100, "list at most `N` dead letters; 0 lists all")
	return cmd
}

func printLetters(a *app, list operate.LetterList) error {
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
		t.row(l.ID, clock(l.Written), status, showKey(l.Key), l.Reason, l.Record.Origin, shorten(l.Error))
	}
	err := t.end()
	if more := list.Total - len(list.Letters); more > 0 {
		printLine(a.stdout, "... and %d more; --limit 0 lists all", more)
	}
	return err
}

func dlqReplayCommand(a *app) *cobra.Command {
	var (
		f     sendFlags
		which letterFlags
	)
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Retry the open dead letters, in the order they were written",
		Long: "Retry the open dead letters, in the order they were written.\n" +
			"A dead letter that was already retried or skipped is closed, and is never replayed.",
		Example: "  eosproc dlq replay --dry-run\n  eosproc dlq replay --reason exhausted --error 503",
		Args:    noArguments,
		RunE: which.run(a, &f.stageFlags, func(ctx context.Context, stage *operate.Stage, filter operate.Filter) error {
			orders, err := stage.PlanLetters(ctx, core.Retry, filter)
			if err != nil {
				return err
			}
			return f.send(ctx, a, stage, orders, noLetterMatches)
		}),
	}
	f.register(cmd)
	f.registerForce(cmd)
	which.register(cmd)
	return cmd
}
