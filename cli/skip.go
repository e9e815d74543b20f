package cli

import (
	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/processor/core"
)

func skipCommand(a *app) *cobra.Command {
	f := waitFlags{action: core.Skip}
	cmd := &cobra.Command{
		Use:   "skip [KEY]",
		Short: "Move a key past what it waits for",
		Long: "Move a key past its first gap, the dead letter that parks it, or the record that waits for a retry.\n" +
			"If several dead letters park it, choose one with --id.\n" +
			"A skipped record never takes effect, and stays in the dead-letter topic.",
		Example: "  eosproc skip A1\n  eosproc skip --id 3-17\n  eosproc skip --all --reason gap --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := f.filter(args)
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), a, filter)
		},
	}
	f.register(cmd)
	return cmd
}
