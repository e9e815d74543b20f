package bench

import (
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
)

// Result holds the figures of one correct run. CPU and memory are those of the system's processes alone,
// and are zero on any OS but Linux.
type Result struct {
	Records      int64   `json:"records"` // committed in the timed part
	Seconds      float64 `json:"seconds"` // the length of the timed part
	Rate         float64 `json:"records_per_second"`
	Transactions float64 `json:"transactions_per_second"` // that wrote to the first sink
	CPUMicros    float64 `json:"cpu_us_per_record"`
	Cores        float64 `json:"cores"`             // kept busy, on average
	PeakMemory   int64   `json:"peak_memory_bytes"` // resident, summed over the instances
	Latency      Latency `json:"latency_ms,omitzero"`
	// ByInput marks a stage with no sink that takes every event. Its records are those of the input.
	ByInput bool `json:"by_input,omitempty"`
	// Unsteady marks a run too short to have a steady part.
	Unsteady bool `json:"unsteady,omitempty"`
	// Behind marks a latency run in which the system, or the sender, did not keep up with the rate.
	Behind  bool     `json:"behind,omitempty"`
	Checked []string `json:"checked,omitempty"` // what was proven of the output
}

// Latency holds percentiles in milliseconds.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// WriteTable writes the result for a person to read.
func (r Result) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "committed\t%s records/s", Thousands(r.Rate))
	if r.ByInput {
		fmt.Fprint(w, " of input, as no sink takes every event")
	}
	fmt.Fprintln(w)
	if l := r.Latency; l != (Latency{}) {
		fmt.Fprintf(w, "latency\tp50 %.1f ms, p90 %.1f ms, p99 %.1f ms, p99.9 %.1f ms, max %.1f ms\n", l.P50, l.P90, l.P99, l.P999, l.Max)
	}
	fmt.Fprintf(w, "transactions\t%.1f/s\n", r.Transactions)
	if r.PeakMemory > 0 {
		fmt.Fprintf(w, "CPU\t%.2f µs a record, %.2f cores\n", r.CPUMicros, r.Cores)
		fmt.Fprintf(w, "peak memory\t%d MiB\n", r.PeakMemory>>20)
	}
	fmt.Fprintf(w, "timed\t%s in %.1f s", Count(r.Records, "record"), r.Seconds)
	if r.Unsteady {
		fmt.Fprint(w, ": too short for a steady rate, so give it more events")
	}
	fmt.Fprintln(w)
	label := "checked"
	for _, line := range r.Checked {
		fmt.Fprintf(w, "%s\t%s\n", label, line)
		label = ""
	}
	return w.Flush()
}

// Count writes a number of things.
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Thousands(float64(n)) + " " + noun
}

// Thousands writes a count that is not negative, rounded and with commas.
func Thousands(n float64) string {
	text := strconv.FormatFloat(n, 'f', 0, 64)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
