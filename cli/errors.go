package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
			for _, problem := range problems {
				printLine(a.stderr, "%s", problem)
			}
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

// problemsIn returns the mistakes in a file that err lists. It never returns nil, which JSON would show as null.
func problemsIn(err error) topology.Problems {
	problems, _ := errors.AsType[topology.Problems](err)
	return append(topology.Problems{}, problems...)
}

func tally(problems topology.Problems) error {
	return usageErrorf("%s has %s", problems[0].File, count(len(problems), "problem"))
}

// The rest of this file words the mistakes that the command-line libraries find. Their own messages
// speak of "arg(s)" and strconv, and do not say what to write instead.

// noArguments accepts a command line that has only flags.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.HasSubCommands():
		return unknownCommand(cmd, args[0])
	}
	return fmt.Errorf("%s takes no arguments, but got %q", cmd.Name(), args[0])
}

// atMostOne accepts one argument or none. The name is the argument's in the usage line.
func atMostOne(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes one %s, but got %d arguments; put quotes around one that has spaces", cmd.Name(), name, len(args))
		}
		return nil
	}
}

func atLeastOne(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("the %s is missing after %q", name, cmd.CommandPath())
		}
		return nil
	}
}

// excludeEachOther rejects a command line that has both flags. Call it after setting cmd.Args.
func excludeEachOther(cmd *cobra.Command, one, other string) {
	cmd.MarkFlagsMutuallyExclusive(one, other) // Shell completion goes by this mark.
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed(one) && cmd.Flags().Changed(other) {
			return fmt.Errorf("--%s and --%s cannot be used together", one, other)
		}
		return nil
	})
}

func unknownCommand(parent *cobra.Command, name string) error {
	parent.SuggestionsMinimumDistance = 2
	if similar := parent.SuggestionsFor(name); len(similar) > 0 {
		return fmt.Errorf("%s has no command %q (did you mean %s?)", parent.Name(), name, strings.Join(similar, " or "))
	}
	return fmt.Errorf("%s has no command %q", parent.Name(), name)
}

// inOurWords rewords an error from parsing cmd's command line.
func inOurWords(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		dashes := "--"
		if unknown.GetSpecifiedShortnames() != "" {
			dashes = "-"
		}
		return fmt.Errorf("%s has no flag %s%s", cmd.Name(), dashes, unknown.GetSpecifiedName())
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		placeholder, _ := pflag.UnquoteUsage(bare.GetFlag())
		return fmt.Errorf("--%s needs a value, as in --%[1]s %s", bare.GetFlag().Name, placeholder)
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return badValue(bad)
	}
	if garbled, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return fmt.Errorf("%q is not a flag; put -- before an argument that starts with a dash", garbled.GetSpecifiedFlag())
	}
	// Cobra has no error type for an unknown command.
	var name string
	if _, scanErr := fmt.Sscanf(err.Error(), "unknown command %q", &name); scanErr == nil {
		return unknownCommand(cmd, name)
	}
	return err
}

func badValue(bad *pflag.InvalidValueError) error {
	flag, value := bad.GetFlag(), strconv.Quote(bad.GetValue())
	advice := cmp.Or(formsByType[flag.Value.Type()], bad.Unwrap().Error())
	if strings.HasPrefix(advice, value) {
		return fmt.Errorf("--%s: %s", flag.Name, advice)
	}
	return fmt.Errorf("--%s is %s; %s", flag.Name, value, advice)
}

// formsByType says what pflag's own types accept. Our flag types say that in their errors.
var formsByType = map[string]string{
	"bool":     "use true or false, or give the flag with no value",
	"duration": "use a duration with its unit, such as 30s or 5m",
	"float64":  "use a number, such as 0.25 or 100",
	"int":      "use a whole number",
	"int32":    "use a whole number, up to 2147483647",
	"int64":    "use a whole number",
	"uint32":   "use a whole number, from 0 to 4294967295",
	"uint64":   "use a whole number, 0 or more",
}
