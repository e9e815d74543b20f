package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/cases"
	"github.com/eosproc/eosproc/topology"
)

type testFlags struct {
	json bool
	only string
}

func testCommand(a *app) *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Run a topology's test cases, without Kafka",
		Long: "Run YAML test cases through the same code that processes real records. The cases control the time, and give\n" +
			"the replies to calls. With no FILE, the cases for topology.yaml are read from topology_test.yaml in the same folder.",
		Example: "  eosproc test\n  eosproc test -f ledger.yaml cases/*.yaml --case overdraft",
		RunE:    func(cmd *cobra.Command, files []string) error { return f.test(cmd.Context(), a, files) },
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	cmd.Flags().StringVar(&f.only, "case", "", "run only the cases with `TEXT` in their names")
	return cmd
}

func (f *testFlags) test(ctx context.Context, a *app, files []string) error {
	if len(files) == 0 {
		extension := filepath.Ext(a.file)
		files = []string{strings.TrimSuffix(a.file, extension) + "_test" + extension}
	}
	report := cases.Report{Cases: []cases.Result{}}
	err := f.run(ctx, a, files, &report)
	if f.json {
		if err := printJSON(a.stdout, struct {
			cases.Report
			Problems topology.Problems `json:"problems"`
		}{report, problemsIn(err)}); err != nil {
			return err
		}
	}
	switch {
	case err != nil:
		return err
	case len(report.Cases) == 0:
		return usageErrorf("no case has %q in its name; check --case", f.only)
	case report.Failed > 0:
		return fmt.Errorf("%d of %s failed", report.Failed, count(len(report.Cases), "case"))
	case !f.json:
		printLine(a.stdout, "%s passed", count(report.Passed, "case"))
	}
	return nil
}

// run loads all the files first, so that a mistake in any of them stops the command before a case runs.
func (f *testFlags) run(ctx context.Context, a *app, files []string, report *cases.Report) error {
	suites := make([]*cases.Suite, len(files))
	for i, file := range files {
		var err error
		if suites[i], err = cases.Load(file, a.file, a.handlers); err != nil {
			return err
		}
	}
	return report.Run(ctx, suites, f.only, func(result cases.Result) {
		if !f.json {
			a.printResult(result)
		}
	})
}

func (a *app) printResult(result cases.Result) {
	if result.Passed {
		printLine(a.stdout, "ok    %s", result.Name)
		return
	}
	printLine(a.stdout, "FAIL  %s", result.Name)
	for _, failure := range result.Failures {
		printLine(a.stdout, "  %s:%d: %s", result.File, failure.Line, failure.Message)
		for _, detail := range failure.Details {
			printLine(a.stdout, "    %s", detail)
		}
	}
}
