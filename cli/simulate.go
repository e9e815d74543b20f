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
		Short: "Send made-up order events, some late and some twice",
		Long: "Send the events of made-up orders to a stage's source, some late and some twice.\n" +
			"When the stream ends, also by Ctrl-C, no sequence number is missing. Each run uses new keys, unless --seed repeats one.",
		Example: "  eosproc simulate --events 100000 --rate 5000\n  eosproc simulate --events 20 --open 3 --stdout",
		Args:    noArguments,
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
	flags.IntVar(&f.orders.Open, "open", 100, "keep up to `N` orders unfinished at once")
	f.orders.OutOfOrder, f.orders.Duplicated, f.orders.Size = 0.1, 0.02, orders.DefaultSize
	streamFlags(cmd, &f.orders.OutOfOrder, &f.orders.Duplicated, &f.orders.Skew, &f.orders.Size)
	flags.Uint64Var(&f.orders.Seed, "seed", 0, "make the stream from the seed `N`; the same seed and flags give the same bytes (default: a random seed)")
	flags.StringVar(&f.orders.Prefix, "prefix", "", "start each key with `TEXT` (default: a new prefix for each stream)")
	flags.Float64Var(&f.rate, "rate", 0, "send `N` records a second (default: as fast as possible)")
	flags.BoolVar(&f.stdout, "stdout", false, "print the events as JSON Lines instead of sending them; this needs no topology or Kafka")
	f.register(flags, 12)
	for _, other := range []string{"stage", "topic", "dry-run"} {
		excludeEachOther(cmd, "stdout", other)
	}
	return cmd
}

func (f *simulateFlags) generator(seeded bool) (*load.Generator, error) {
	if !(f.rate == 0 || f.rate >= 0.001) {
		return nil, usageErrorf("--rate is %g; use 0.001 or more, or 0 for no limit", f.rate)
	}
	o := &f.orders
	if !seeded {
		o.Seed = rand.Uint64()
		o.Now = func() int64 { return time.Now().UnixMilli() }
	}
	// Different streams must not share keys, or the stage would see one number on two events.
	stream := fnv.New64a()
	fmt.Fprintln(stream, o.Seed, o.Events, o.Open, o.OutOfOrder, o.Duplicated, o.Skew, o.Size)
	o.Prefix = cmp.Or(o.Prefix, strconv.FormatUint(stream.Sum64()%(1<<40), 36)+"-")
	generator, err := orders.New(*o)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	return generator, nil
}

func (f *simulateFlags) print(ctx context.Context, a *app, generator *load.Generator) error {
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	err := generator.Send(ctx, f.rate, func(e load.Record) error {
		_, _ = out.Write(e.Value) // A failure stays in out, so the next write returns it.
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
	if err := f.send(ctx, a, to, generator); err != nil {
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
	if f.dryRun {
		return f.sendWithBar(ctx, a, generator, 0, func(load.Record) error { return nil })
	}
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
