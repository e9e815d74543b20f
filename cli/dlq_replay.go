package cli

import (
	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
)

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
