package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/doctor"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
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
	p, err := a.load()
	if err != nil {
		return err
	}
	if p.Stages, err = namedOrAll(p, only); err != nil {
		return err
	}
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

// namedOrAll returns the stage that --stage names, or all if it was not given.
func namedOrAll(p *plan.Plan, name string) ([]*plan.Stage, error) {
	if name == "" {
		return p.Stages, nil
	}
	stage, err := pickStage(p, name)
	return []*plan.Stage{stage}, err
}

func printExamination(w io.Writer, report *doctor.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHECK\tRESULT")
	for _, result := range report.Checks {
		fmt.Fprintf(table, "%s\t%s\n", result.Check, result.Status)
	}
	if err := table.Flush(); err != nil {
		return err
	}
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
	return nil
}

// warnOnceRunning makes the cheap checks when the engine is at work, so that they delay nothing.
func warnOnceRunning(ctx context.Context, a *app, p *plan.Plan, engine *txn.Engine) {
	const longestWait = 20 // seconds: a faulty cluster may be why it never gets ready
	for range longestWait {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if engine.Ready() {
			break
		}
	}
	doctor.Warn(ctx, p, a.log)
}
