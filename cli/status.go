package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/topology/plan"
)

type statusFlags struct{ stageFlags }

func statusCommand(a *app) *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each task's instance, lag and waiting keys",
		Long: "Show every task of every stage, across all instances. This also works when no instance is running.\n\n" +
			"  LAG          input offsets after the task's last commit\n" +
			"  RELEASED     records that have passed through the steps\n" +
			"  HELD         records that were read, and are kept until their key can go on\n" +
			"  GAP ... BUSY keys with each kind of wait, which `eosproc keys --help` explains\n" +
			"  LETTERS      dead letters that nobody has retried or skipped yet",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.status(cmd.Context(), a) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("stage").Usage = "show only the stage `NAME`"
	return cmd
}

func (f *statusFlags) status(ctx context.Context, a *app) error {
	p, err := a.load()
	if err != nil {
		return err
	}
	if _, err := pickStage(p, f.stage); err != nil {
		return err
	}
	statuses := []operate.Status{}
	var links []string
	var failure error // one stage's trouble must not hide the others
	for _, planned := range p.Stages {
		if f.stage != "" && planned.Name != f.stage {
			continue
		}
		stage, err := a.openStage(ctx, p, planned)
		if err != nil {
			return err
		}
		status, err := stage.Status(ctx)
		if !f.json { // a link opens the records, and programs log what they read
			if link := pageLink(ctx, stage, status.Instances); link != "" && !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
		stage.Close()
		if err != nil && !errors.Is(err, offline.ErrNeverRan) {
			failure = errors.Join(failure, err)
		} else {
			statuses = append(statuses, status)
		}
	}
	if f.json {
		return cmp.Or(printJSON(a.stdout, map[string]any{"topology": p.Name, "stages": statuses}), failure)
	}
	for i, status := range statuses {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		if err := printStatus(a, p, status); err != nil {
			return err
		}
	}
	for _, link := range links {
		printLine(a.stdout, "The status page: %s", link)
	}
	return failure
}

func printStatus(a *app, p *plan.Plan, s operate.Status) error {
	var hint stageFlags
	if len(p.Stages) > 1 {
		hint.stage = s.Stage
	}
	if s.Homes == 0 {
		printLine(a.stdout, "stage %s %v", s.Stage, offline.ErrNeverRan)
		printLine(a.stdout, "To start it: %s", hint.invocation(a).Line(nil, "run"))
		return nil
	}
	printLine(a.stdout, "stage %s: %s, %s", s.Stage, count(len(s.Tasks), "task"), count(len(s.Instances), "instance"))
	if s.Upgrade != "" {
		printLine(a.stdout, "%s", s.Upgrade)
	}
	t := newTable(a.stdout, "TASK", "OWNER", "PHASE", "LAG", "RELEASED", "HELD", "GAP", "RETRY", "PARKED", "BUSY", "LETTERS", "OLDEST WAIT", "LAST COMMIT")
	var lag, released, held, gap, retry, parked, busy, letters int64
	for _, task := range s.Tasks {
		phase, n, w := string(task.Phase), task.Totals, task.Totals.Waiting
		if task.RestoreLeft > 0 {
			phase += fmt.Sprintf(" (%d left)", task.RestoreLeft)
		}
		t.row(task.Task, cmp.Or(task.Owner, "-"), phase, task.Lag, n.Released, n.Held, w.Gap, w.Retry, w.Parked, w.Busy,
			n.OpenLetters, age(task.OldestWait), age(task.LastCommit))
		lag, released, held, letters = lag+task.Lag, released+n.Released, held+n.Held, letters+n.OpenLetters
		gap, retry, parked, busy = gap+w.Gap, retry+w.Retry, parked+w.Parked, busy+w.Busy
	}
	t.row("all", "", "", lag, released, held, gap, retry, parked, busy, letters, "", "")
	if err := t.end(); err != nil {
		return err
	}
	printClock(a, hint.invocation(a), s)
	for _, in := range s.Instances {
		if in.Problem != "" {
			printLine(a.stderr, "note: the instance on %s cannot be asked (%s), so its tasks are shown as of their last commits", &in, in.Problem)
		}
	}
	if len(s.Instances) == 0 {
		printLine(a.stdout, "No instance is running. To start one: %s", hint.invocation(a).Line(nil, "run"))
	}
	if gap+retry+parked > 0 {
		printLine(a.stdout, "To see the waiting keys: %s", hint.invocation(a).Line(nil, "keys"))
	}
	if letters > 0 {
		printLine(a.stdout, "To see the open dead letters: %s", hint.invocation(a).Line(nil, "dlq", "list"))
	}
	return nil
}

func printClock(a *app, cli operate.Invocation, s operate.Status) {
	if len(s.NotWaitingFor) > 0 {
		printLine(a.stdout, "The stage's clock is not waiting for %s, because an operator ran stop-waiting. That input has not caught up yet.", strings.Join(s.NotWaitingFor, ", "))
	}
	c, keys := s.Clock, int64(0)
	if c == nil || c.Why == "" && (len(s.Instances) == 0 || len(s.NotWaitingFor) > 0) {
		return
	}
	if c.Why == "" {
		printLine(a.stdout, "The stage's clock is up to date, so deadlines pass on time.")
		return
	}
	for _, task := range s.Tasks {
		keys += task.Totals.Waiting.Clock
	}
	stands := "is behind"
	if !c.Time.IsZero() {
		stands = fmt.Sprintf("is %s behind, at %s", age(c.Time), clock(c.Time))
	}
	printLine(a.stdout, "The stage's clock %s. It waits for %s: %s.", stands, c.Input, c.Why)
	printLine(a.stdout, "Deadlines after that time do not pass until the clock moves. Keys that wait for the clock: %d.", keys)
	if len(s.Instances) > 0 {
		printLine(a.stdout, "To let deadlines pass without that input: %s", cli.Line(nil, "stop-waiting", c.Input))
	}
}
