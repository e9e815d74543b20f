package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/operate"
	"github.com/eosproc/eosproc/processor"
)

// sendFlags are the flags of every command that sends orders.
type sendFlags struct {
	stageFlags
	dryRun  bool
	timeout time.Duration
}

func (f *sendFlags) register(cmd *cobra.Command) {
	f.stageFlags.register(cmd)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would be done, and send nothing")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Second, "stop waiting for results once none has come for this `DURATION`")
}

// send carries out orders and reports on them. idle says why there are none.
func (f *sendFlags) send(ctx context.Context, a *app, stage *operate.Stage, orders []operate.Order, idle string) (err error) {
	if !f.dryRun {
		if err := stage.Send(ctx, orders, f.timeout); err != nil {
			return err
		}
	}
	counts := map[operate.Outcome]int{}
	for _, o := range orders {
		counts[o.Outcome]++
	}
	switch {
	case f.json:
		err = printJSON(a.stdout, map[string]any{
			"stage": stage.Name(), "dry_run": f.dryRun, "counts": counts, "commands": append([]operate.Order{}, orders...),
		})
	case len(orders) == 0:
		printLine(a.stdout, "Nothing to do: %s.", idle)
	default:
		err = printOrders(a, orders, counts)
	}
	if failed := counts[operate.FailedAgain]; err == nil && failed > 0 {
		return fmt.Errorf("%s failed again; fix the cause and retry, give a corrected --value, or skip", count(failed, "record"))
	}
	return err
}

// outcomes are listed with those first that need attention.
var outcomes = []operate.Outcome{operate.FailedAgain, operate.Running, operate.Queued, operate.NothingToDo, operate.Done, operate.Planned}

func printOrders(a *app, orders []operate.Order, counts map[operate.Outcome]int) error {
	const most = 20
	spell := func(o operate.Outcome) string { return strings.ReplaceAll(string(o), "-", " ") }
	slices.SortStableFunc(orders, func(a, b operate.Order) int {
		return slices.Index(outcomes, a.Outcome) - slices.Index(outcomes, b.Outcome)
	})
	t := newTable(a.stdout, "KEY", "COMMAND", "RESULT")
	for _, o := range orders[:min(len(orders), most)] {
		result := spell(o.Outcome)
		if o.Detail != "" && o.Outcome != operate.Done {
			result += ": " + o.Detail
		}
		t.row(showKey(o.Key), fmt.Sprint(o.Action, " ", o.Subject()), result)
	}
	if err := t.end(); err != nil {
		return err
	}
	if len(orders) > most {
		printLine(a.stdout, "... and %d more; --json lists all", len(orders)-most)
	}
	var parts []string
	for _, outcome := range outcomes {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, spell(outcome)))
		}
	}
	printLine(a.stdout, "%s: %s.", count(len(orders), "command"), strings.Join(parts, ", "))
	if counts[operate.Queued] > 0 {
		printLine(a.stdout, "A queued command stays in the inbox, and is obeyed as soon as its task runs.")
	} else if counts[operate.Planned] > 0 {
		printLine(a.stdout, "Dry run: nothing was sent.")
	}
	return nil
}

// waitFlags pick the waits that `retry` or `skip` ends.
type waitFlags struct {
	sendFlags
	action processor.Action
	all    bool
	reason reasonFlag
	id     string
	value  []byte
}

func (f *waitFlags) register(cmd *cobra.Command) {
	f.sendFlags.register(cmd)
	f.reason.register(cmd, "only this kind of wait (gap, retry, parked), or the dead letters with this reason")
	cmd.Flags().BoolVar(&f.all, "all", false, "act on every key")
	cmd.Flags().StringVar(&f.id, "id", "", "act only on the dead letter with this `ID`")
	cmd.MarkFlagsMutuallyExclusive("all", "id")
}

func (f *waitFlags) filter(args []string) (filter operate.Filter, err error) {
	switch wait := f.reason.Wait(); {
	case f.all && len(args) > 0:
		return filter, usageErrorf("give a key or --all, not both")
	case !f.all && len(args) == 0 && f.id == "":
		return filter, usageErrorf("give a key, a dead letter's --id, or --all; `eosproc keys` lists the keys that wait")
	case wait == processor.Busy:
		return filter, usageErrorf("a busy key goes on by itself; no command ends that wait")
	case wait == processor.Gap && f.action == processor.Retry:
		return filter, usageErrorf("a gap cannot be retried; send the missing record, or use `eosproc skip`")
	case f.all && f.action == processor.Skip && f.reason.Reason == "":
		return filter, usageErrorf("skip --all needs a --reason, such as gap or rejected")
	}
	filter.Reason = f.reason.Reason
	if filter.ID, err = parseLetterID(f.id); err == nil && len(args) > 0 {
		filter.Key, err = parseKey(args[0])
	}
	return filter, err
}

func parseLetterID(text string) (*processor.LetterID, error) {
	if text == "" {
		return nil, nil
	}
	id := new(processor.LetterID)
	if err := id.UnmarshalText([]byte(text)); err != nil {
		return nil, usageErrorf("--id: %v", err)
	}
	return id, nil
}

func (f *waitFlags) run(ctx context.Context, a *app, filter operate.Filter) error {
	return f.with(ctx, a, func(stage *operate.Stage) error {
		orders, idle, err := f.plan(ctx, a, stage, filter)
		if err != nil {
			return err
		}
		if f.value != nil && len(orders) > 1 {
			return usageErrorf("--value corrects one record, and the key has %d such dead letters; choose one with --id", len(orders))
		} else if len(orders) == 1 {
			orders[0].Value = f.value
		}
		return f.send(ctx, a, stage, orders, idle)
	})
}

func (f *waitFlags) plan(ctx context.Context, a *app, stage *operate.Stage, filter operate.Filter) (orders []operate.Order, idle string, err error) {
	switch {
	case filter.ID != nil || filter.Reason.OfLetter():
		orders, err = stage.PlanLetters(ctx, f.action, filter)
		return orders, noLetterMatches, err
	case filter.Key == nil && filter.Reason == "":
		orders, err = stage.PlanWaits(ctx, f.action, "parked", "retry")
		return orders, "no key is parked or waits for a retry", err
	case filter.Key == nil:
		orders, err = stage.PlanWaits(ctx, f.action, filter.Reason)
		return orders, "no key waits for the reason " + string(filter.Reason), err
	}
	story, err := stage.Key(ctx, *filter.Key)
	if filter.Reason == "" || filter.Reason.Wait() == story.Wait {
		orders = story.Orders(f.action)
	}
	switch {
	case !story.Known:
		idle = "nothing is stored for the key"
	case story.Wait == processor.NotWaiting && story.OpenLetters == 0:
		idle = "the key does not wait"
	default:
		idle = fmt.Sprintf("the key's wait is %s, with %s; see `%s`", story.Wait, count(story.OpenLetters, "open dead letter"), f.commandLine(a, filter.Key, "key"))
	}
	return orders, idle, err
}

const noLetterMatches = "no open dead letter matches"
