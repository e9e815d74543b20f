package cli

import (
	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/topology"
)

type lintFlags struct {
	json, schema, offline bool
}

func lintCommand(a *app) *cobra.Command {
	var f lintFlags
	cmd := &cobra.Command{
		Use:   "lint [FILE]",
		Short: "Check a topology file for mistakes, without Kafka",
		Args:  atMostOne("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if cmd.Flags().Changed("file") {
					return usageErrorf("the topology file is named twice; give it with -f or as an argument, not both")
				}
				a.file = args[0]
			}
			return f.lint(a)
		},
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	cmd.Flags().BoolVar(&f.schema, "schema", false, "print the JSON Schema of a topology file, for editors")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "do not require the variables, passwords and TLS files under kafka:, as in CI")
	return cmd
}

func (f *lintFlags) lint(a *app) error {
	if f.schema {
		_, err := a.stdout.Write(topology.Schema())
		return err
	}
	p, err := a.loadWith(topology.Options{Offline: f.offline})
	if !f.json {
		if err == nil {
			printLine(a.stdout, "%s is valid: topology %s, %s", a.file, p.Name, count(len(p.Stages), "stage"))
		}
		return err
	}
	problems := problemsIn(err)
	report := struct {
		File     string            `json:"file"`
		Valid    bool              `json:"valid"`
		Problems topology.Problems `json:"problems"`
	}{a.file, err == nil, problems}
	if err := printJSON(a.stdout, report); err != nil {
		return err
	}
	if len(problems) > 0 {
		return tally(problems)
	}
	return err
}
