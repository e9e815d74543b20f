package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/core"
)

// sendFlags are the flags of every command that sends orders.
type sendFlags struct {
	stageFlags
	dryRun  bool
	force   bool
	timeout time.Duration
}

func (f *sendFlags) register(cmd *cobra.Command) {
	f.stageFlags.register(cmd)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would be done, and send nothing")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Second, "stop waiting for results once none has come for this `DURATION`")
}

// registerForce is for the commands that retry.
func (f *sendFlags) registerForce(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.force, "force", false, "also repeat calls that may have succeeded over 24 hours ago, whose idempotency keys a service may have forgotten, and undo a key's later delete or write")
}

// carryOut sends the orders that pass their checks, or in a dry run checks them further. It moves the others to the end.
func (f *sendFlags) carryOut(ctx context.Context, stage *operate.Stage, orders []operate.Order) error {
	var refused []operate.Order
	passed, now := orders[:0], time.Now()
	for _, o := range orders {
		o.Force = f.force
		if o.CheckCalls(now); o.Outcome == operate.Refused {
			refused = append(refused, o)
		} else {
			passed = append(passed, o)
		}
	}
	copy(orders[len(passed):], refused)
	switch {
	case !f.dryRun:
		return stage.Send(ctx, passed, f.timeout)
	case len(passed) == 1 && (passed[0].Value != nil || passed[0].NewKey != ""):
		return stage.Rehearse(ctx, &passed[0])
	}
	return nil
}

// send carries out orders and reports on them. idle says why there are none.
func (f *sendFlags) send(ctx context.Context, a *app, stage *operate.Stage, orders []operate.Order, idle string) (err error) {
	if err := f.carryOut(ctx, stage, orders); err != nil {
		return err
	}
	counts := map[operate.Outcome]int{}
	for _, o := range orders {
		counts[o.Outcome]++
	}
	switch {
	case f.json:
		report := map[string]any{"stage": stage.Name(), "dry_run": f.dryRun, "counts": counts, "commands": append([]operate.Order{}, orders...)}
		if len(orders) == 0 {
			report["reason"] = idle
		}
		err = printJSON(a.stdout, report)
	case len(orders) == 0:
		printLine(a.stdout, "Nothing to do: %s.", idle)
	default:
		err = f.printOrders(a, orders, counts)
	}
	return cmp.Or(err, failureOf(counts))
}

func failureOf(counts map[operate.Outcome]int) error {
	if failed := counts[operate.FailedAgain]; failed > 0 {
		return fmt.Errorf("%s failed again; fix the cause and retry, give a corrected --value, or skip", count(failed, "record"))
	}
	if refused := counts[operate.Refused]; refused > 0 {
		return fmt.Errorf("%s refused, which changed nothing; `eosproc key KEY` shows what still waits", count(refused, "command"))
	}
	return nil
}

// outcomes are listed with those first that need attention.
var outcomes = []operate.Outcome{
	operate.FailedAgain, operate.Refused, operate.KeyParked, operate.Running, operate.Queued, operate.SentHome,
	operate.NothingToDo, operate.Done, operate.Planned,
}

func spell(o operate.Outcome) string { return strings.ReplaceAll(string(o), "-", " ") }

// resultOf says what became of an order, and where that leaves its key.
func resultOf(o operate.Order) string {
	result := spell(o.Outcome)
	switch {
	case o.Outcome == operate.SentHome:
		return result + ": its key's task may yet hold or reject it; `eosproc key KEY` tells"
	case o.Outcome == operate.KeyParked && o.Wrote != nil:
		return fmt.Sprintf("%s: obeyed, but a later record became dead letter %s", result, o.Wrote)
	case o.Outcome == operate.KeyParked:
		return result + ": obeyed, but another dead letter parks the key"
	case o.Outcome != operate.Done && o.Detail != "":
		return result + ": " + o.Detail
	case o.Wrote != nil:
		result += "; wrote dead letter " + o.Wrote.String()
	}
	switch {
	case o.Wait == core.Gap:
		result += "; the key now waits for a missing number"
	case o.Wait == core.Retrying:
		result += "; the key's next record failed, and waits for another attempt"
	case o.Wait == core.Busy && o.Action == core.Skip:
		result += "; the key's next records are under way"
	}
	return result
}

func (f *sendFlags) printOrders(a *app, orders []operate.Order, counts map[operate.Outcome]int) error {
	const most = 20
	slices.SortStableFunc(orders, func(a, b operate.Order) int {
		return slices.Index(outcomes, a.Outcome) - slices.Index(outcomes, b.Outcome)
	})
	t := newTable(a.stdout, "KEY", "COMMAND", "RESULT")
	for _, o := range orders[:min(len(orders), most)] {
		t.row(showKey(o.Key), fmt.Sprint(o.Action, " ", o.Subject()), resultOf(o))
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
	if counts[operate.KeyParked] > 0 {
		printLine(a.stdout, "`eosproc key KEY` shows what parks a key.")
	}
	if o := orders[0]; o.Value != nil && o.NotRepeated != "" && o.Outcome != operate.Refused {
		printLine(a.stdout, "Not called again, having succeeded before the correction: %s. Their replies are kept; --new-key STEP would make a second call.", o.NotRepeated)
	}
	switch {
	case counts[operate.Queued] > 0:
		printLine(a.stdout, "A queued command stays in the inbox, and is obeyed as soon as its task runs. Of several for one wait, only the first applies.")
	case counts[operate.Planned] > 0 && orders[0].Value != nil:
		printLine(a.stdout, "Dry run: nothing was sent. The value passes, as far as the first call or handler.")
	case f.dryRun:
		printLine(a.stdout, "Dry run: nothing was sent.")
	}
	return nil
}
