package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology/plan"
)

func statusCommand(a *app) *cobra.Command {
	var f stageFlags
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
		RunE: func(cmd *cobra.Command, _ []string) error { return showStatus(cmd.Context(), a, f) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("stage").Usage = "show only the stage `NAME`"
	return cmd
}

func showStatus(ctx context.Context, a *app, f stageFlags) error {
	p, stages, err := a.loadStages(f.stage)
	if err != nil {
		return err
	}
	statuses := []operate.Status{}
	var links []string
	var failure error // One stage's failure must not hide the other stages.
	for _, planned := range stages {
		stage, err := a.openStage(ctx, p, planned)
		if err != nil {
			return err
		}
		status, err := stage.Status(ctx)
		if link := pageLink(ctx, stage, status, f.json); link != "" && !slices.Contains(links, link) {
			links = append(links, link)
		}
		stage.Close()
		if err != nil && !errors.Is(err, offline.ErrNeverRan) {
			printTroubles(a.stderr, status.Troubles)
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

// pageLink keeps the pass, which unlocks the records, out of output that is likely to be logged. So JSON has no
// link, and those who have set the token themselves get a link with no pass.
func pageLink(ctx context.Context, stage *operate.Stage, status operate.Status, asJSON bool) string {
	if asJSON {
		return ""
	}
	link, err := stage.PageLink(ctx, status.Instances, access.Given(os.LookupEnv) == "")
	if err != nil {
		return fmt.Sprintf("%s (it will show no keys, because the instance cannot be asked: %v)", link, err)
	}
	return link
}

func printStatus(a *app, p *plan.Plan, s operate.Status) error {
	var hint stageFlags
	if len(p.Stages) > 1 {
		hint.stage = s.Stage
	}
	cli := hint.invocation(a)
	if s.Homes == 0 {
		printLine(a.stdout, "stage %s %v", s.Stage, offline.ErrNeverRan)
		if printTroubles(a.stdout, s.Troubles); len(s.Troubles) > 0 {
			return nil
		}
		printLine(a.stdout, "To start it: %s", cli.Line(nil, "run"))
		return nil
	}
	printLine(a.stdout, "stage %s: %s, %s", s.Stage, count(len(s.Tasks), "task"), count(len(s.Instances), "instance"))
	if s.Upgrade != "" {
		printLine(a.stdout, "%s", s.Upgrade)
	}
	printTroubles(a.stdout, s.Troubles)
	all, err := printTasks(a.stdout, s.Tasks)
	if err != nil {
		return err
	}
	printClock(a, cli, s, all.Waiting.Clock)
	for _, in := range s.Instances {
		if in.Problem != "" {
			printLine(a.stderr, "note: the instance on %s cannot be asked (%s), so its tasks are shown as of their last commits", &in, in.Problem)
		}
	}
	if len(s.Instances) == 0 {
		printLine(a.stdout, "No instance is running. To start one: %s", cli.Line(nil, "run"))
	}
	if all.Waiting.Gap+all.Waiting.Retry+all.Waiting.Parked > 0 {
		printLine(a.stdout, "To see the waiting keys: %s", cli.Line(nil, "keys"))
	}
	if all.OpenLetters > 0 {
		printLine(a.stdout, "To see the open dead letters: %s", cli.Line(nil, "dlq", "list"))
	}
	return nil
}

// printTroubles shows only the oldest few, since one cause may trouble every task.
func printTroubles(w io.Writer, troubles []operate.Trouble) {
	const most = 10
	for _, t := range troubles[:min(len(troubles), most)] {
		printLine(w, "TROUBLE since %s (%s), on %s: %s", timestamp(t.Since), age(t.Since), t.Instance, t.Summary)
		if t.Detail != "" {
			printLine(w, "  %s", t.Detail)
		}
	}
	if len(troubles) > most {
		printLine(w, "There are %d more troubles, which --json lists.", len(troubles)-most)
	}
}

// printTasks returns the sums of the counts that it shows, and of the keys that wait for the clock.
func printTasks(w io.Writer, tasks []operate.Task) (all stored.Totals, err error) {
	t := newTable("TASK", "OWNER", "PHASE", "LAG", "RELEASED", "HELD", "GAP", "RETRY", "PARKED", "BUSY", "LETTERS", "OLDEST WAIT", "LAST COMMIT")
	row := func(task any, owner, phase string, lag int64, n stored.Totals, oldestWait, lastCommit string) {
		t.add(task, owner, phase, lag, n.Released, n.Held, n.Waiting.Gap, n.Waiting.Retry, n.Waiting.Parked, n.Waiting.Busy, n.OpenLetters, oldestWait, lastCommit)
	}
	var lag int64
	for _, task := range tasks {
		phase, n, sum := string(task.Phase), task.Totals, &all.Waiting
		if task.RestoreLeft > 0 {
			phase += fmt.Sprintf(" (%d left)", task.RestoreLeft)
		}
		row(task.Task, cmp.Or(task.Owner, "-"), phase, task.Lag, n, age(task.OldestWait), age(task.LastCommit))
		lag, all.Released, all.Held, all.OpenLetters = lag+task.Lag, all.Released+n.Released, all.Held+n.Held, all.OpenLetters+n.OpenLetters
		sum.Gap, sum.Retry, sum.Parked = sum.Gap+n.Waiting.Gap, sum.Retry+n.Waiting.Retry, sum.Parked+n.Waiting.Parked
		sum.Busy, sum.Clock = sum.Busy+n.Waiting.Busy, sum.Clock+n.Waiting.Clock
	}
	row("all", "", "", lag, all, "", "")
	return all, t.print(w)
}

func printClock(a *app, cli operate.Invocation, s operate.Status, waitingKeys int64) {
	if len(s.NotWaitingFor) > 0 {
		printLine(a.stdout, "The stage's clock is not waiting for %s, because an operator ran stop-waiting. That input has not caught up yet.", strings.Join(s.NotWaitingFor, ", "))
	}
	c := s.Clock
	if c == nil || c.Why == "" && (len(s.Instances) == 0 || len(s.NotWaitingFor) > 0) {
		return
	}
	if c.Why == "" {
		printLine(a.stdout, "The stage's clock is up to date, so deadlines pass on time.")
		return
	}
	stands := "is behind"
	if !c.Time.IsZero() {
		stands = fmt.Sprintf("is %s behind, at %s", age(c.Time), timestamp(c.Time))
	}
	printLine(a.stdout, "The stage's clock %s. It waits for %s: %s.", stands, c.Input, c.Why)
	printLine(a.stdout, "Deadlines after that time do not pass until the clock moves. Keys that wait for the clock: %d.", waitingKeys)
	if len(s.Instances) > 0 {
		printLine(a.stdout, "To let deadlines pass without that input: %s", cli.Line(nil, "stop-waiting", c.Input))
	}
}
