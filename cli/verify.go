package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/verify"
	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/topology/plan"
)

type verifyFlags struct {
	stage, tempDir string
	json, strict   bool
}

func verifyCommand(a *app) *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Audit committed output against input",
		Long: "Account for every input record up to the stage's checkpoints, and compare the sinks with what must follow from it.\n" +
			"It changes nothing, calls no service, and works while the stage runs. It exits with 1 on any discrepancy.",
		Example: "  eosproc verify\n  eosproc verify --stage sequencer --strict --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.verify(cmd.Context(), a) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.stage, "stage", "", "audit only the stage `NAME`")
	flags.StringVar(&f.tempDir, "temp-dir", "", "sort the input in `FOLDER` (default: the system's temporary folder)")
	flags.BoolVar(&f.strict, "strict", false, "also exit with 1 if anything could not be audited")
	flags.BoolVar(&f.json, "json", false, "print one JSON object a stage")
	return cmd
}

func (f *verifyFlags) verify(ctx context.Context, a *app) error {
	p, err := a.load()
	if err != nil {
		return err
	}
	stages, err := namedOrAll(p, f.stage)
	if err != nil {
		return err
	}
	var failures []error
	for _, stage := range stages {
		report, err := f.audit(ctx, a, p, stage)
		if err == nil && f.json {
			err = printJSON(a.stdout, report)
		} else if err == nil {
			err = printVerification(a.stdout, report)
		}
		switch {
		case err != nil:
			return errors.Join(append(failures, err)...)
		case report.Verdict == verify.Failed:
			failures = append(failures, fmt.Errorf("stage %s failed its audit; discrepancies: %d", stage.Name, report.Found))
		case report.Verdict == verify.Partial && f.strict:
			failures = append(failures, fmt.Errorf("stage %s could be audited only in part", stage.Name))
		}
	}
	return errors.Join(failures...)
}

func (f *verifyFlags) audit(ctx context.Context, a *app, p *plan.Plan, stage *plan.Stage) (*verify.Report, error) {
	options := verify.Options{TempDir: f.tempDir}
	if bar := newProgress(a.stderr, ""); bar.shows() {
		defer bar.clear()
		options.Progress = bar.setPhase
	}
	return verify.Stage(ctx, p, stage, options)
}

func printVerification(w io.Writer, r *verify.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	printFates(table, &r.Fates)
	fmt.Fprintln(table, "\nSINK\tRECORDS\tMATCHED\tMISSING\tSURPLUS\tNOT AUDITED\tAFTER THE CUT")
	for _, s := range r.Sinks {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", s.Topic, s.Records, s.Matched, s.Missing, s.Surplus, s.NotAudited, s.AfterCut)
	}
	fmt.Fprintln(table)
	if err := table.Flush(); err != nil {
		return err
	}
	for _, d := range r.Discrepancies {
		printLine(w, "%s: %s", d.Kind, describeDiscrepancy(d))
	}
	if unlisted := r.Found - int64(len(r.Discrepancies)); unlisted > 0 {
		printLine(w, "and %d more", unlisted)
	}
	for _, limit := range r.NotAudited {
		printLine(w, "not audited: %s", describeLimit(limit))
	}
	for _, what := range r.NeverAudited {
		printLine(w, "never audited: %s", what)
	}
	printLine(w, "stage %s: %s", r.Stage, map[verify.Verdict]string{
		verify.Passed:  "passed: every record is accounted for, and every output is there once and in order",
		verify.Partial: "partial: no discrepancy, but not everything could be audited",
		verify.Failed:  "FAILED. The audit uses today's steps and sinks, so an edit to them since these records also shows as this",
	}[r.Verdict])
	return nil
}

func printFates(table io.Writer, f *verify.Fates) {
	fmt.Fprintf(table, "INPUT\tRECORDS\nread\t%d\n", f.Read)
	row := func(name string, n int64) {
		if n > 0 {
			fmt.Fprintf(table, "  %s\t%d\n", name, n)
		}
	}
	row("released", f.Released)
	row("refused", f.Refused)
	row("held", f.Held)
	row("on its way home", f.OnItsWay)
	row("dropped: duplicate", f.Duplicate)
	row("dropped: stale", f.Stale)
	row("dropped: filtered", f.Filtered)
	row("dropped: tombstone", f.Tombstones)
	for _, reason := range slices.Sorted(maps.Keys(f.DeadLettered)) {
		row(fmt.Sprintf("dead-lettered: %s", printable.Text([]byte(reason))), f.DeadLettered[reason])
	}
	row("released or dropped", f.Undecided)
	row("unaccounted for", f.Unaccounted)
}

func describeDiscrepancy(d verify.Discrepancy) string {
	var parts []string
	if d.Key != nil {
		parts = append(parts, "key "+*d.Key)
	}
	parts = appendListed(appendListed(appendListed(parts, "number", d.Numbers), "input", d.Inputs), "output", d.Outputs)
	if len(parts) == 0 {
		return d.Detail
	}
	return strings.Join(parts, ", ") + ": " + d.Detail
}

func appendListed[T any](parts []string, label string, items []T) []string {
	if len(items) == 0 {
		return parts
	}
	for i, item := range items {
		if i > 0 {
			label += " and"
		}
		label += fmt.Sprintf(" %v", item)
	}
	return append(parts, label)
}

func describeLimit(l verify.Limit) string {
	switch {
	case l.Records == 0:
		return l.Reason
	case l.Key == "":
		return fmt.Sprintf("%s: %s", count(l.Records, "record"), l.Reason)
	}
	return fmt.Sprintf("%s, such as of key %s: %s", count(l.Records, "record"), l.Key, l.Reason)
}
