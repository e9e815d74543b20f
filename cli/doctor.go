package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/doctor"
)

func doctorCommand(a *app) *cobra.Command {
	var stage string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the cluster and the topics are safe for the topology",
		Long: "Check the cluster's settings, the topics, this user's ACLs and a sample of the source records, and say how to fix\n" +
			"each finding. A fault means that a stage cannot run, or that records could be lost, doubled or reordered.\n" +
			"The command changes nothing, and works before the first run. It exits with 1 if it finds a fault.",
		Example: "  eosproc doctor\n  eosproc doctor --json",
		Args:    noArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return examine(cmd.Context(), a, stage, asJSON) },
	}
	cmd.Flags().StringVar(&stage, "stage", "", "check only what the stage `NAME` needs")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func examine(ctx context.Context, a *app, only string, asJSON bool) error {
	p, stages, err := a.loadStages(only)
	if err != nil {
		return err
	}
	p.Stages = stages
	report, err := doctor.Examine(ctx, p)
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(a.stdout, report)
	} else {
		err = printExamination(a.stdout, report)
	}
	if faults := report.Count(doctor.Fault); err == nil && faults > 0 {
		return fmt.Errorf("found %s; the report says how to fix each", count(faults, "fault"))
	}
	return err
}

func printExamination(w io.Writer, report *doctor.Report) error {
	t := newTable("CHECK", "RESULT")
	for _, result := range report.Checks {
		t.add(result.Check, result.Status)
	}
	err := t.print(w)
	for _, f := range report.Findings {
		fmt.Fprintln(w)
		printLine(w, "%s (%s): %s", strings.ToUpper(string(f.Severity)), f.Check, strings.Join(f.Subjects, ", "))
		printLine(w, "  %s", f.Problem)
		printLine(w, "  fix: %s", f.Fix)
		for _, command := range f.Commands {
			printLine(w, "    %s", command)
		}
	}
	fmt.Fprintln(w)
	for _, o := range report.NotChecked {
		printLine(w, "not checked (%s): %s: %s", o.Check, strings.Join(o.Subjects, ", "), o.Reason)
	}
	printLine(w, "%s, %s", count(report.Count(doctor.Fault), "fault"), count(report.Count(doctor.Warning), "warning"))
	return err
}
