package cli

import (
	"cmp"
	"net"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/demo"
)

func demoCommand(a *app) *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch shuffled events come out in order, through a crash",
		Long: "Run the example topology on an embedded broker, kill its worker in mid-flow, and check the committed output.\n" +
			"It needs no Kafka and no file, and leaves nothing behind.",
		Example: "  eosproc demo\n  eosproc demo --stay",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.HTTP != "" && !options.Stay {
				return usageErrorf("--http is for --stay; without it the demo serves nothing")
			}
			if _, _, err := net.SplitHostPort(cmp.Or(options.HTTP, defaultHTTP)); err != nil {
				return usageErrorf("--http is %q; use host:port, such as %s", options.HTTP, defaultHTTP)
			}
			signal.Ignore(syscall.SIGPIPE) // so that `demo | head` still cleans up
			return demo.Run(cmd.Context(), a.stdout, options)
		},
	}
	cmd.Flags().BoolVar(&options.Stay, "stay", false, "then keep running, with a steady load, stuck orders and the status page")
	cmd.Flags().StringVar(&options.HTTP, "http", "", "with --stay, serve on `ADDRESS` (default "+defaultHTTP+", or a free port)")
	return cmd
}
