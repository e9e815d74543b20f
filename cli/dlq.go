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
