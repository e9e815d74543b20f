package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
)

func stopWaitingCommand(a *app) *cobra.Command {
	var f stageFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "stop-waiting INPUT...",
		Short: "Let a stage's deadlines pass without an input that is stuck",
		Long: "Let a stage's clock go on without an input, until that input has caught up. `eosproc status` names the input.\n" +
			"It is TOPIC/PARTITION, a whole topic, or an earlier stage. Its unread records are still processed later,\n" +
			"but by then their gaps may have been skipped, and their keys and dedupe ids forgotten.",
		Example: "  eosproc stop-waiting order-events/3",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, inputs []string) error {
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error {
				waiver, err := stage.StopWaiting(cmd.Context(), inputs, dryRun)
				switch {
				case err != nil:
					return err
				case f.json:
					return printJSON(a.stdout, map[string]any{"stage": stage.Name(), "inputs": waiver.Inputs, "until_read_to": waiver.Time, "dry_run": dryRun})
				}
				goes := "goes"
				if dryRun {
					goes = "would go"
				}
				printLine(a.stdout, "The clock of stage %s %s on without %s, until that has been read up to %s.",
					stage.Name(), goes, strings.Join(waiver.Inputs, ", "), clock(waiver.Time))
				printLine(a.stdout, "A record that is unread there may find its gap skipped, or its key or dedupe id forgotten.")
				if dryRun {
					printLine(a.stdout, "Dry run: nothing was changed.")
				}
				return nil
			})
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would happen, and change nothing")
	return cmd
}
