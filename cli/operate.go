package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/topology/plan"
)

// stageFlags are the flags of every command that operates one stage.
type stageFlags struct {
	stage string
	json  bool
}

func (f *stageFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.stage, "stage", "", "act on the stage `NAME`; required if the topology has several")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
}

// with opens the stage for use. It never guesses among several: "no key waits" must not be about another.
func (f *stageFlags) with(ctx context.Context, a *app, use func(*operate.Stage) error) error {
	p, err := a.load()
	if err != nil {
		return err
	}
	if f.stage == "" && len(p.Stages) > 1 {
		var names []string
		for _, stage := range p.Stages {
			names = append(names, stage.Name)
		}
		return usageErrorf("topology %s has several stages; choose one with --stage: %s", p.Name, strings.Join(names, ", "))
	}
	planned, err := pickStage(p, f.stage)
	if err != nil {
		return err
	}
	stage, err := a.openStage(ctx, p, planned)
	if err != nil {
		return err
	}
	defer stage.Close()
	return use(stage)
}

func (a *app) openStage(ctx context.Context, p *plan.Plan, stage *plan.Stage) (*operate.Stage, error) {
	bar := newProgress(a.stderr, "reading state")
	return operate.Open(ctx, p, stage, operate.Options{
		Token: a.operatorToken(p), Log: a.log, Progress: bar.set,
		Notice: func(text string) {
			bar.clear()
			printLine(a.stderr, "note: %s", text)
		},
	})
}

// invocation spells further commands on the same topology and stage.
func (f *stageFlags) invocation(a *app) operate.Invocation {
	return operate.Invocation{Program: filepath.Base(os.Args[0]), File: a.file, Stage: f.stage}
}

func parseKey(text string) (*operate.Key, error) {
	key := new(operate.Key)
	if err := key.UnmarshalText([]byte(text)); err != nil {
		return nil, usageErrorf("the key cannot be read: %v", err)
	}
	return key, nil
}

func showKey(key *operate.Key) string {
	switch {
	case key == nil:
		return "(none)"
	case *key == "":
		return "''"
	}
	return key.String()
}

// reasonFlag is --reason.
type reasonFlag struct{ operate.Reason }

func (f *reasonFlag) register(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(f, "reason", usage)
	var names []string
	for _, reason := range operate.Reasons {
		names = append(names, string(reason))
	}
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func (f *reasonFlag) String() string { return string(f.Reason) }
func (f *reasonFlag) Type() string   { return "REASON" }

func (f *reasonFlag) Set(name string) (err error) {
	if f.Reason, err = operate.ParseReason(name); err != nil {
		return errors.New("use " + operate.ReasonForms())
	}
	return nil
}

const momentForms = "a date, a time with its zone such as 2026-01-31T08:00:00Z, or an age such as 90m"

// parseMoment takes no bare number, which beside offsets could mean anything.
func parseMoment(text string) (time.Time, bool) {
	if strings.Trim(text, "-+0123456789") == "" && strings.Count(text, "-") < 2 {
		return time.Time{}, false
	}
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age), age >= 0
	}
	return setting.ParseTime(text)
}
