package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc"
	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/topology"
)

const (
	// benchWarmUp is the share of the load that is not timed.
	benchWarmUp = 0.2
	// benchPacedSeconds is the length of a run with --rate, unless --events says otherwise.
	benchPacedSeconds = 10
	maxInstances      = 64
)

type benchFlags struct {
	load           bench.Load
	stage          bench.Eosproc
	brokers        string
	embedded, json bool
}

func benchCommand(a *app) *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a stage's throughput or latency",
		Long: "Run one stage against made-up order events, check its output, and report its speed.\n" +
			"With no -f, it runs the example topology on an embedded broker. With -f, it runs that topology on the cluster\n" +
			"that the file names. The stage gets its own topics, consumer group and state. They are named eosproc-bench-*,\n" +
			"and are removed afterwards.",
		Example: "  eosproc bench --brokers localhost:9092 --events 10000000\n" +
			"  eosproc bench -f topology.yaml --rate 10000\n  eosproc bench --keys 500000 --instances 2 --json",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.load.Rate > 0 && !cmd.Flags().Changed("events") {
				f.load.Events = f.load.Rate * benchPacedSeconds
			}
			if !cmd.Flags().Changed("keys") {
				f.load.Keys = int(min(int64(f.load.Keys), max(1, f.load.Events/10)))
			}
			return f.run(cmd.Context(), a, cmd.Flags().Changed("file"))
		},
	}
	flags := cmd.Flags()
	flags.Int64VarP(&f.load.Events, "events", "n", 2_000_000, "send `N` records, duplicates included; with --rate, the default is 10 seconds' worth")
	flags.Int32Var(&f.load.Partitions, "partitions", bench.Base.Partitions, "give the input `N` partitions")
	flags.IntVar(&f.load.Keys, "keys", bench.Base.Keys, "keep `N` orders unfinished at once; the default is lowered to a tenth of the records")
	f.load.Disorder, f.load.Duplicates, f.load.Size = bench.Base.Disorder, bench.Base.Duplicates, bench.Base.Size
	streamFlags(cmd, &f.load.Disorder, &f.load.Duplicates, &f.load.Skew, &f.load.Size)
	flags.BoolVar(&f.load.Keyless, "keyless", false, "send no Kafka keys, so that an order's events are spread over the partitions")
	flags.Int64Var(&f.load.Rate, "rate", 0, "send `N` records a second and measure latency (default: send them all first, and measure throughput)")
	flags.IntVar(&f.stage.Instances, "instances", 1, "run `N` processes")
	flags.StringVar(&f.stage.Stage, "stage", "", "measure the stage `NAME` (default: the first)")
	flags.BoolVar(&f.stage.AllowCalls, "allow-calls", false, "let call steps and handlers send the made-up orders to their services")
	flags.StringVar(&f.brokers, "brokers", "", "use the Kafka at `HOST:PORT`, with no TLS or SASL")
	flags.BoolVar(&f.embedded, "embedded", false, "with -f, use an embedded broker instead of the topology's cluster")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	excludeEachOther(cmd, "brokers", "embedded")
	return cmd
}

func (f *benchFlags) run(ctx context.Context, a *app, ownFile bool) error {
	if err := f.load.Check(); err != nil {
		return usageErrorf("%w", err)
	}
	if f.stage.Instances < 1 || f.stage.Instances > maxInstances {
		return usageErrorf("--instances is %d; use 1 to %d", f.stage.Instances, maxInstances)
	}
	cluster, err := f.prepare(a, ownFile)
	if err != nil {
		return err
	}
	if f.embedded = !f.stage.OwnCluster && f.brokers == ""; f.embedded {
		broker, err := embedded.Start(embedded.Options{})
		if err != nil {
			return err
		}
		defer broker.Close()
		cluster.Brokers = []string{broker.Addr()}
	}
	result, err := f.measure(ctx, a, cluster)
	if err != nil {
		return err
	}
	return f.print(a, cluster, result)
}

// prepare reads and checks the topology, and returns the cluster that the flags or the topology name.
func (f *benchFlags) prepare(a *app, ownFile bool) (cluster connection.Cluster, err error) {
	stage := &f.stage
	stage.File, stage.Topology, stage.Handlers = "the example", eosproc.ExampleTopology, a.handlers
	stage.OwnCluster = ownFile && !f.embedded && f.brokers == ""
	if ownFile {
		p, err := a.loadWith(topology.Options{Offline: !stage.OwnCluster})
		if err != nil {
			return cluster, err
		}
		if _, err := pickStage(p, stage.Stage); err != nil {
			return cluster, err
		}
		if stage.Topology, err = os.ReadFile(a.file); err != nil {
			return cluster, err
		}
		stage.File, cluster = a.file, p.Cluster
	}
	if !stage.OwnCluster {
		cluster = connection.Cluster{Brokers: strings.Split(strings.ReplaceAll(f.brokers, " ", ""), ",")}
	}
	if err := stage.Check(); errors.Is(err, bench.ErrCalls) {
		return cluster, usageErrorf("%w; point the stage at a test service, and pass --allow-calls", err)
	} else if err != nil {
		return cluster, usageErrorf("%w", err)
	}
	stage.Binary, err = os.Executable()
	return cluster, err
}

func (f *benchFlags) measure(ctx context.Context, a *app, cluster connection.Cluster) (bench.Result, error) {
	harness, err := bench.Connect(ctx, cluster)
	if err != nil {
		return bench.Result{}, err
	}
	defer harness.Close()
	if bar := newProgress(a.stderr, ""); bar.shows() {
		defer bar.clear()
		harness.Progress = bar.setPhase
	}
	if f.load.Rate > 0 {
		return harness.Latency(ctx, f.stage.System, f.load, benchWarmUp)
	}
	input, err := harness.Preload(ctx, f.load, false)
	if err != nil {
		return bench.Result{}, err
	}
	result, err := harness.Throughput(ctx, f.stage.System, input, bench.Timing{WarmUp: benchWarmUp})
	return result, errors.Join(err, harness.Remove(ctx, input))
}

func (f *benchFlags) print(a *app, cluster connection.Cluster, result bench.Result) error {
	if f.json {
		return printJSON(a.stdout, struct {
			Load      bench.Load `json:"load"`
			Instances int        `json:"instances"`
			Embedded  bool       `json:"embedded"`
			bench.Result
		}{f.load, f.stage.Instances, f.embedded, result})
	}
	where := "Kafka at " + strings.Join(cluster.Brokers, ",")
	if f.embedded {
		where = "the embedded broker"
	}
	printLine(a.stdout, "%s of %d bytes on %s, %s, %s", countWithCommas(f.load.Events, "event"), f.load.Size,
		count(f.load.Partitions, "partition"), count(f.stage.Instances, "instance"), where)
	fmt.Fprintln(a.stdout)
	err := benchTable(result).print(a.stdout)
	fmt.Fprintln(a.stdout)
	if f.load.Rate == 0 {
		printLine(a.stdout, "To measure latency, run again with a --rate below this throughput.")
	}
	if f.load.Rate > 0 && result.Latency == (bench.Latency{}) {
		printLine(a.stdout, "No record reached the first sink, so latency could not be measured.")
	}
	if result.Behind {
		printLine(a.stdout, "The stage did not keep up with %s a second, so this latency only measures a growing backlog. Use a lower --rate.", countWithCommas(f.load.Rate, "event"))
	}
	if f.embedded {
		printLine(a.stdout, "The embedded broker is not real Kafka. For figures that you can rely on, pass --brokers.")
	}
	return err
}

func benchTable(r bench.Result) *table {
	rate := bench.Thousands(r.Rate) + " records/s"
	if r.ByInput {
		rate += " of input, because no sink gets every event"
	}
	t := newTable()
	t.add("committed", rate)
	if l := r.Latency; l != (bench.Latency{}) {
		t.add("latency", fmt.Sprintf("p50 %.1f ms, p90 %.1f ms, p99 %.1f ms, p99.9 %.1f ms, max %.1f ms", l.P50, l.P90, l.P99, l.P999, l.Max))
	}
	t.add("transactions", fmt.Sprintf("%.1f/s", r.Transactions))
	if r.PeakMemory > 0 {
		t.add("CPU", fmt.Sprintf("%.2f µs a record, %.2f cores", r.CPUMicros, r.Cores))
		t.add("peak memory", fmt.Sprintf("%d MiB", r.PeakMemory>>20))
	}
	timed := fmt.Sprintf("%s in %.1f s", countWithCommas(r.Records, "record"), r.Seconds)
	if r.Unsteady {
		timed += ": too short for a steady rate, so send more events with --events"
	}
	t.add("timed", timed)
	label := "checked"
	for _, line := range r.Checked {
		t.add(label, line)
		label = ""
	}
	return t
}

// countWithCommas is count for the benchmark's figures, which run into millions.
func countWithCommas(n int64, noun string) string {
	return bench.Thousands(float64(n)) + " " + plural(n, noun)
}
