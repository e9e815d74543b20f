package cli

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/setting"
)

// This file holds the kinds of flag value that several commands take. A function passed to Func returns an
// error that says what to write instead, and badValue adds the flag's name.

// textFlag adds a flag that is read by UnmarshalText. An empty value leaves *into nil, as no flag does.
func textFlag[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](cmd *cobra.Command, into *P, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if *into = nil; text == "" {
			return nil
		}
		*into = new(T)
		return (*into).UnmarshalText([]byte(text))
	})
}

func reasonFlag(cmd *cobra.Command, into *operate.Reason, usage string) {
	cmd.Flags().Func("reason", usage, func(name string) (err error) {
		*into, err = operate.ParseReason(name)
		return err
	})
	var names []string
	for _, reason := range operate.Reasons {
		names = append(names, string(reason))
	}
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func searchFlag(cmd *cobra.Command, into *operate.Key, usage string) {
	cmd.Flags().Func("search", usage, func(text string) error {
		*into = operate.ParseSearch(text)
		return nil
	})
}

// numberFlag leaves *into nil unless the flag is given.
func numberFlag(cmd *cobra.Command, into **int64, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if *into = &n; err != nil {
			return errors.New("use a whole number")
		}
		return nil
	})
}

// pagingFlags adds --limit and --after to a command that lists things.
func pagingFlags(cmd *cobra.Command, p *operate.Paging, limit int, usage string) {
	p.Limit = limit
	cmd.Flags().FuncP("limit", "n", fmt.Sprintf("%s (default %d)", usage, limit), func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		if p.Limit = int(n); err != nil {
			return errors.New("use a whole number, 0 or more")
		}
		return nil
	})
	textFlag(cmd, &p.After, "after", "list the next page, starting at the `CURSOR` that the previous page printed")
}

func momentFlag(cmd *cobra.Command, into *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		moment, ok := parseMoment(text)
		if *into = moment; !ok && text != "" {
			return errors.New("use " + momentForms)
		}
		return nil
	})
}

const momentForms = "a date, a time with its zone such as 2026-01-31T08:00:00Z, or an age such as 90m"

// parseMoment does not accept a bare number, because `reset --to` reads that as an offset.
func parseMoment(text string) (time.Time, bool) {
	if strings.Trim(text, "-+0123456789") == "" && strings.Count(text, "-") < 2 {
		return time.Time{}, false
	}
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age), age >= 0
	}
	return setting.ParseTime(text)
}

// streamFlags adds the flags that shape a stream of made-up orders. Each variable holds its default.
func streamFlags(cmd *cobra.Command, outOfOrder, duplicates, skew *float64, size *int) {
	flags := cmd.Flags()
	flags.Float64Var(outOfOrder, "out-of-order", *outOfOrder, "the `SHARE` of records, from 0 to 1, that are sent after a later event of the same order")
	flags.Float64Var(duplicates, "duplicates", *duplicates, "the `SHARE` of records that repeat a recent one")
	flags.Float64Var(skew, "skew", *skew, "the `SHARE` of records that belong to a single order, to make a hot key")
	flags.Func("size", fmt.Sprintf("pad each value to `BYTES`, such as 500 or 4KiB (default %d)", *size), func(text string) error {
		bytes, ok := setting.ParseSize(text)
		if *size = int(min(bytes, math.MaxInt32)); !ok {
			return errors.New("use a size such as 240 or 4KiB")
		}
		return nil
	})
}
