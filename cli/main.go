// Package cli is the eosproc command line. A program that calls Main with its own handlers gets every
// command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/processor"
)

// commands lists the subcommands in the order that help shows them. Each has a file of its own.
var commands = []func(*app) *cobra.Command{
	demoCommand,
	runCommand,
	lintCommand,
	testCommand,
	produceCommand,
	tailCommand,
	simulateCommand,
	statusCommand,
	keysCommand,
	keyCommand,
	retryCommand,
	skipCommand,
	clearPositionCommand,
	stopWaitingCommand,
	dlqCommand,
	resetCommand,
	doctorCommand,
	verifyCommand,
	benchCommand,
}

// version is set by -ldflags "-X github.com/eosproc/eosproc/cli.version=...".
var version string

// app is what every command shares.
type app struct {
	handlers       []processor.Handler
	stdin          io.Reader
	stdout, stderr io.Writer

	file                string
	logLevel, logFormat string
	log                 *slog.Logger
}

// Main runs the command in os.Args, and exits with 0 if it succeeded, 1 if it failed, or 2 for bad usage
// or a bad topology. A topology's `handler:` steps name handlers.
func Main(handlers ...processor.Handler) {
	a := &app{handlers: handlers, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.execute(untilSignal(), os.Args[1:]))
}

// untilSignal returns a context that ends at the first SIGINT or SIGTERM. The second ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "eosproc: stopped at once by a second signal")
		os.Exit(exitFailed)
	}()
	return ctx
}

func (a *app) execute(ctx context.Context, args []string) (status int) {
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, fromCommand := errors.AsType[*exitError](err); !fromCommand {
		err = usageErrorf("%s; see `%s --help`", oneLine(err.Error()), cmd.CommandPath())
	}
	return a.explain(err)
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:               "eosproc",
		Short:             "Process Kafka records exactly once and in order for each key",
		Version:           cmp.Or(version, builtVersion()),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.startLogging() },
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("eosproc {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVarP(&a.file, "file", "f", "topology.yaml", "read the topology from `FILE`")
	flags.StringVar(&a.logLevel, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	flags.StringVar(&a.logFormat, "log-format", "text", "log in this `FORMAT`: text or json")
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	demandShell(root)
	markFailures(root)
	return root
}

// demandShell makes `completion` fail without a shell that it knows, where cobra would print help and succeed.
func demandShell(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = func(*cobra.Command, []string) error {
			return usageErrorf("name a shell: bash, zsh, fish or powershell")
		}
	}
}

func builtVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) startLogging() error {
	var level slog.Level
	if level.UnmarshalText([]byte(a.logLevel)) != nil {
		return usageErrorf("--log-level is %q; use debug, info, warn or error", a.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch a.logFormat {
	case "text":
		a.log = slog.New(slog.NewTextHandler(a.stderr, options))
	case "json":
		a.log = slog.New(slog.NewJSONHandler(a.stderr, options))
	default:
		return usageErrorf("--log-format is %q; use text or json", a.logFormat)
	}
	slog.SetDefault(a.log)
	return nil
}
