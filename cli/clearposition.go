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
		Short: "Forget a key's position under order.latest",
		Long: "Forget the position that a key has reached under order.latest, so that its next event is released\n" +
			"whatever its position, even if it is old or a repeat. The key's state and dead letters stay.",
		Example: "  eosproc clear-position A1\n  eosproc clear-position --all --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if all == (len(args) > 0) {
				return usageErrorf("give either a key or --all")
			}
			var key *operate.Key
			if !all {
				if key, err = parseKey(args[0]); err != nil {
					return err
				}
			}
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error {
				orders, err := stage.PlanClearing(cmd.Context(), key)
				if err != nil {
					return err
				}
				return f.send(cmd.Context(), a, stage, orders, "the key has no position")
			})
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "act on every key, as after a failover that lowers all positions")
	return cmd
}
