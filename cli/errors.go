package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/topology"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// exitError is an error with its exit status. A command returns a plain error to exit with 1, or one from
// usageErrorf to exit with 2.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return e.err.Error() }
func (e *exitError) Unwrap() error { return e.err }

func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// markFailures gives an exit status to every error that a command's body returns. An error that has none
// must then be cobra's, about the command line.
func markFailures(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		markFailures(sub)
	}
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, marked := errors.AsType[*exitError](err); marked || err == nil {
			return err
		}
		if stopped := cmd.Context().Err(); stopped != nil && errors.Is(err, stopped) {
			err = errors.New("interrupted")
		}
		return &exitError{exitFailed, err}
	}
}

// explain prints err, ending in one line that starts with "eosproc: ", and returns the exit status.
func (a *app) explain(err error) int {
	if problems, ok := errors.AsType[topology.Problems](err); ok {
		if len(problems) > 1 {
			printProblems(a.stderr, problems)
			err = tally(problems)
		}
		err = &exitError{exitUsage, err}
	}
	fmt.Fprintln(a.stderr, "eosproc:", printable.Text([]byte(strings.ReplaceAll(err.Error(), "\n", "; "))))
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return exitFailed
}
