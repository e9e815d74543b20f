package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/orders"
)

type simulateFlags struct {
	feedFlags
	orders orders.Options
	rate   float64
	stdout bool
}

func simulateCommand(a *app) *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Send order life cycles with chosen disorder",
		Long: "Send the events of made-up orders to a stage's source, some late and some twice.\n" +
			"The stream ends with no gaps, also after Ctrl-C. Each run has keys of its own, unless --seed repeats one.",
		Example: "  eosproc simulate --events 100000 --rate 5000\n  eosproc simulate --events 20 --open 3 --stdout",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			generator, err := f.generator(cmd.Flags().Changed("seed"))
			if err != nil {
				return err
			}
			if f.stdout {
				return f.print(cmd.Context(), a, generator)
			}
			return f.simulate(cmd.Context(), a, generator)
		},
	}
	flags := cmd.Flags()
	flags.Int64VarP(&f.orders.Events, "events", "n", 10_000, "send `N` records, duplicates included")
	flags.IntVar(&f.orders.Open, "open", 100, "keep up to `N` orders under way at once")
	flags.Float64Var(&f.orders.OutOfOrder, "out-of-order", 0.1, "the `SHARE` of records that come after a later event of their order")
	flags.Float64Var(&f.orders.Duplicated, "duplicates", 0.02, "the `SHARE` of records that repeat a recent one")
	flags.Float64Var(&f.orders.Skew, "skew", 0, "the `SHARE` of records that belong to one hot order")
	flags.Var(newSizeFlag(&f.orders.Size, orders.DefaultSize), "size", "pad each value to `BYTES`, such as 240 or 4KiB")
	flags.Uint64Var(&f.orders.Seed, "seed", 0, "repeat the stream `N` byte for byte (default: a new one)")
	flags.StringVar(&f.orders.Prefix, "prefix", "", "start each key with `TEXT` (default: one for this stream)")
	flags.Float64Var(&f.rate, "rate", 0, "send `N` records a second (default: flat out)")
	flags.BoolVar(&f.stdout, "stdout", false, "print JSON Lines instead, with no topology or broker")
	f.register(flags, 12)
	for _, other := range []string{"stage", "topic", "dry-run"} {
		cmd.MarkFlagsMutuallyExclusive("stdout", other)
	}
	return cmd
}

func (f *simulateFlags) generator(seeded bool) (*load.Generator, error) {
	if !(f.rate == 0 || f.rate >= 0.001) {
		return nil, usageErrorf("--rate is %g; use 0.001 or more, or 0 for flat out", f.rate)
	}
	o := &f.orders
	if !seeded {
		o.Seed = rand.Uint64()
	}
	// Different streams must not share keys, or the stage would see one number on two events.
	stream := fnv.New64a()
	fmt.Fprintln(stream, o.Seed, o.Events, o.Open, o.OutOfOrder, o.Duplicated, o.Skew, o.Size)
	o.Prefix = cmp.Or(o.Prefix, strconv.FormatUint(stream.Sum64()%(1<<40), 36)+"-")
	if !seeded {
		o.Now = func() int64 { return time.Now().UnixMilli() }
	}
	generator, err := orders.New(*o)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return generator, nil
}

func (f *simulateFlags) print(ctx context.Context, a *app, generator *load.Generator) error {
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	err := generator.Send(ctx, f.rate, func(e load.Record) error {
		_, _ = out.Write(e.Value) // a failure stays with out
		if err := out.WriteByte('\n'); err != nil || f.rate == 0 {
			return err
		}
		return out.Flush()
	})
	return cmp.Or(err, out.Flush())
}

func (f *simulateFlags) simulate(ctx context.Context, a *app, generator *load.Generator) error {
	to, err := f.target(a)
	if err != nil {
		return err
	}
	if f.dryRun {
		err = f.sendWithBar(ctx, a, generator, 0, func(load.Record) error { return nil })
	} else {
		err = f.send(ctx, a, to, generator)
	}
	if err != nil {
		return err
	}
	counts := generator.Counts()
	if f.json {
		return printJSON(a.stdout, struct {
			Topic  string `json:"topic"`
			Prefix string `json:"prefix"`
			load.Counts
			DryRun bool `json:"dry_run"`
		}{to.topic, f.orders.Prefix, counts, f.dryRun})
	}
	printLine(a.stdout, "%s %s to %s: %d unique, %d duplicated, %d out of order, in %s whose keys start with %s",
		f.verb(), count(counts.Events, "record"), to.topic, counts.Unique, counts.Duplicated, counts.OutOfOrder,
		count(counts.Keys, "order"), f.orders.Prefix)
	return nil
}

func (f *simulateFlags) send(ctx context.Context, a *app, to target, generator *load.Generator) error {
	writer, err := f.open(ctx, a, to)
	if err != nil {
		return err
	}
	_, err = finish(writer, f.sendWithBar(ctx, a, generator, f.rate, func(e load.Record) error {
		return writer.Write(&record.Record{Key: e.Key, Value: e.Value})
	}))
	return err
}

func (f *simulateFlags) sendWithBar(ctx context.Context, a *app, generator *load.Generator, rate float64, send func(load.Record) error) error {
	bar, sent := newProgress(a.stderr, "sending"), int64(0)
	defer bar.clear()
	return generator.Send(ctx, rate, func(e load.Record) error {
		if sent++; rate > 0 || sent%1024 == 0 {
			bar.set(sent, f.orders.Events)
		}
		return send(e)
	})
}
