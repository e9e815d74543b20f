package cli

import (
	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
)

func clearPositionCommand(a *app) *cobra.Command {
	var f sendFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "clear-position [KEY]",
		Short: "Make order.latest accept a key's next event, however old",
		Long: "Under order.latest, a key remembers the position (the version or time) of its newest event, and drops older events.\n" +
			"This command makes the key forget that position. Its next event is then processed, even if it is old or a repeat.\n" +
			"The key's state and dead letters stay.",
		Example: "  eosproc clear-position A1\n  eosproc clear-position --all --dry-run",
		Args:    atMostOne("KEY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usageErrorf("give either a key or --all, to say whose position to clear")
			}
			key, err := keyArgument(args)
			if err != nil {
				return err
			}
			return f.send(cmd.Context(), a, func(stage *operate.Stage) (*operate.Plan, error) { return stage.PlanClearing(cmd.Context(), key) })
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "clear the position of every key, for example after a database failover that lowers all positions")
	return cmd
}
