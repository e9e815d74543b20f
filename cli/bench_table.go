package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/eosproc/eosproc/bench"
)

// printBenchTable prints a run's figures for a person to read.
func printBenchTable(out io.Writer, r bench.Result) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "committed\t%s records/s", bench.Thousands(r.Rate))
	if r.ByInput {
		fmt.Fprint(w, " of input, because no sink gets every event")
	}
	fmt.Fprintln(w)
	if l := r.Latency; l != (bench.Latency{}) {
		fmt.Fprintf(w, "latency\tp50 %.1f ms, p90 %.1f ms, p99 %.1f ms, p99.9 %.1f ms, max %.1f ms\n", l.P50, l.P90, l.P99, l.P999, l.Max)
	}
	fmt.Fprintf(w, "transactions\t%.1f/s\n", r.Transactions)
	if r.PeakMemory > 0 {
		fmt.Fprintf(w, "CPU\t%.2f µs a record, %.2f cores\n", r.CPUMicros, r.Cores)
		fmt.Fprintf(w, "peak memory\t%d MiB\n", r.PeakMemory>>20)
	}
	fmt.Fprintf(w, "timed\t%s in %.1f s", countWithCommas(r.Records, "record"), r.Seconds)
	if r.Unsteady {
		fmt.Fprint(w, ": too short for a steady rate, so send more events with --events")
	}
	fmt.Fprintln(w)
	label := "checked"
	for _, line := range r.Checked {
		fmt.Fprintf(w, "%s\t%s\n", label, line)
		label = ""
	}
	return w.Flush()
}

// countWithCommas is count for the benchmark's figures, which run into millions.
func countWithCommas(n int64, noun string) string {
	return bench.Thousands(float64(n)) + " " + plural(n, noun)
}
