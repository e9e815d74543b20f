package cli

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/demo"
)

func demoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch shuffled events come out in order, through a crash",
		Long: "Run the example topology on an embedded broker, kill its worker in mid-flow, and check the committed output.\n" +
			"It needs no Kafka and no file, and leaves nothing behind.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Ignore(syscall.SIGPIPE) // so that `demo | head` still cleans up
			return demo.Run(cmd.Context(), a.stdout)
		},
	}
}
