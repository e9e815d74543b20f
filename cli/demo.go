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
		Short: "Watch shuffled events come out in order, although the worker is killed",
		Long: "Run the example topology on an embedded broker, kill its worker while records flow, and check the committed output.\n" +
			"The demo needs no Kafka and no file, and leaves nothing behind.",
		Example: "  eosproc demo\n  eosproc demo --stay",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.HTTP != "" && !options.Stay {
				return usageErrorf("--http needs --stay, because only then does the demo serve the status page")
			}
			if _, _, err := net.SplitHostPort(cmp.Or(options.HTTP, defaultHTTP)); err != nil {
				return usageErrorf("--http is %q; use host:port, such as %s", options.HTTP, defaultHTTP)
			}
			signal.Ignore(syscall.SIGPIPE) // With this, `demo | head` still cleans up.
			return demo.Run(cmd.Context(), a.stdout, options)
		},
	}
	cmd.Flags().BoolVar(&options.Stay, "stay", false, "keep running afterwards, with a steady load, some stuck orders and the status page")
	cmd.Flags().StringVar(&options.HTTP, "http", "", "with --stay, serve the status page on `ADDRESS` (default "+defaultHTTP+", or a free port if that is taken)")
	return cmd
}
