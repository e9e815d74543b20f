package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
)

// sendFlags are the flags of the subcommands that send commands to a stage's tasks.
type sendFlags struct {
	stageFlags
	options operate.SendOptions
}

func (f *sendFlags) register(cmd *cobra.Command) {
	f.stageFlags.register(cmd)
	cmd.Flags().BoolVar(&f.options.DryRun, "dry-run", false, "say what would be done, and send nothing")
	cmd.Flags().DurationVar(&f.options.Timeout, "timeout", 30*time.Second, "stop waiting for results when none has come for this `DURATION`")
}

// registerForce is for the commands that retry.
func (f *sendFlags) registerForce(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.Force, "force", false, "retry even if that undoes a later delete or write of the key, or repeats a call that may have\n"+
		"succeeded over 24 hours ago, so that the service may have forgotten its idempotency key")
}

// send opens the stage, carries out the commands that plan returns, and reports on them.
func (f *sendFlags) send(ctx context.Context, a *app, plan func(*operate.Stage) (operate.Plan, error)) error {
	return f.with(ctx, a, func(stage *operate.Stage) error {
		p, err := plan(stage)
		if err != nil {
			return err
		}
		if err := stage.Send(ctx, p.Commands, f.options); err != nil {
			return err
		}
		return f.report(a.stdout, stage.Name(), p)
	})
}

func (f *sendFlags) report(w io.Writer, stage string, p operate.Plan) (err error) {
	counts := map[operate.Outcome]int{}
	for _, c := range p.Commands {
		counts[c.Outcome]++
	}
	switch {
	case f.json:
		report := map[string]any{"stage": stage, "dry_run": f.options.DryRun, "counts": counts, "commands": append([]operate.Command{}, p.Commands...)}
		if len(p.Commands) == 0 {
			report["reason"] = p.WhyNone
		}
		err = printJSON(w, report)
	case len(p.Commands) == 0:
		printLine(w, "Nothing to do: %s.", p.WhyNone)
	default:
		err = printCommands(w, p.Commands, counts)
		f.printNotes(w, p.Commands[0], counts)
	}
	return cmp.Or(err, failureOf(counts))
}

func failureOf(counts map[operate.Outcome]int) error {
	if failed := counts[operate.FailedAgain]; failed > 0 {
		return fmt.Errorf("%s failed again; fix the cause and retry, or retry with a corrected --value, or use `eosproc skip`", count(failed, "record"))
	}
	if refused := counts[operate.Refused]; refused > 0 {
		return fmt.Errorf("%s refused, and so changed nothing; each result says why, and `eosproc key KEY` shows what the key still waits for", count(refused, "command"))
	}
	return nil
}

// outcomes says how results are sorted: those that need attention come first.
var outcomes = []operate.Outcome{
	operate.FailedAgain, operate.Refused, operate.KeyParked, operate.Running, operate.Queued, operate.SentHome,
	operate.NothingToDo, operate.Done, operate.Planned,
}

func spell(o operate.Outcome) string { return strings.ReplaceAll(string(o), "-", " ") }

// resultOf says what became of a command, and where that leaves its key.
func resultOf(c operate.Command) string {
	result := spell(c.Outcome)
	switch {
	case c.Outcome == operate.SentHome:
		return result + ": the record was forwarded to the task that owns its key; `eosproc key KEY` shows what happened to it there"
	case c.Outcome == operate.KeyParked && c.Wrote != nil:
		return fmt.Sprintf("%s: the command was carried out, but a later record of the key became dead letter %s", result, c.Wrote)
	case c.Outcome == operate.KeyParked:
		return result + ": the command was carried out, but another dead letter parks the key"
	case c.Outcome != operate.Done && c.Detail != "":
		return result + ": " + c.Detail
	case c.Wrote != nil:
		result += "; wrote dead letter " + c.Wrote.String()
	}
	switch {
	case c.Wait == stored.Gap:
		result += "; the key now waits for a missing number"
	case c.Wait == stored.Retrying:
		result += "; the key's next record failed, and waits for another attempt"
	case c.Wait == stored.Busy && c.Action == stored.Skip:
		result += "; the key's next records are being processed"
	}
	return result
}

func printCommands(w io.Writer, commands []operate.Command, counts map[operate.Outcome]int) error {
	const most = 20
	slices.SortStableFunc(commands, func(a, b operate.Command) int {
		return slices.Index(outcomes, a.Outcome) - slices.Index(outcomes, b.Outcome)
	})
	t := newTable("KEY", "COMMAND", "RESULT")
	for _, c := range commands[:min(len(commands), most)] {
		t.add(showKey(c.Key), fmt.Sprint(c.Action, " ", c.Subject()), resultOf(c))
	}
	err := t.print(w)
	if len(commands) > most {
		printLine(w, "... and %d more; --json lists all", len(commands)-most)
	}
	var parts []string
	for _, outcome := range outcomes {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, spell(outcome)))
		}
	}
	printLine(w, "%s: %s.", count(len(commands), "command"), strings.Join(parts, ", "))
	return err
}

// printNotes explains what the results leave unsaid. A --value is for one command, which is then the first.
func (f *sendFlags) printNotes(w io.Writer, first operate.Command, counts map[operate.Outcome]int) {
	if counts[operate.KeyParked] > 0 {
		printLine(w, "To see the dead letter that parks a key, run `eosproc key KEY`.")
	}
	if first.Value != nil && first.NotRepeated != "" && first.Outcome != operate.Refused {
		printLine(w, "These calls succeeded before the correction, so they are not made again: %s. Their replies are reused. To make one again, add --new-key STEP.", first.NotRepeated)
	}
	switch {
	case counts[operate.Queued] > 0:
		printLine(w, "A queued command is stored in Kafka, and is carried out as soon as its task runs. If several are queued for the same wait, only the first has an effect.")
	case counts[operate.Planned] > 0 && first.Value != nil:
		printLine(w, "Dry run: nothing was sent. The value passes the steps as far as the first call or handler, where the trial stops.")
	case f.options.DryRun:
		printLine(w, "Dry run: nothing was sent.")
	}
}
