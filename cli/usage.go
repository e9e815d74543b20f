package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file words the mistakes that the command-line libraries find. Their own messages speak of
// "arg(s)" and strconv, and do not say what to write instead.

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
