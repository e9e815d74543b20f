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
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Second, "stop waiting for results when none has come for this `DURATION`")
}

// registerForce is for the commands that retry.
func (f *sendFlags) registerForce(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.force, "force", false, "retry even if that undoes a later delete or write of the key, or repeats a call that may have\n"+
		"succeeded over 24 hours ago, so that the service may have forgotten its idempotency key")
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
		return fmt.Errorf("%s failed again; fix the cause and retry, or retry with a corrected --value, or use `eosproc skip`", count(failed, "record"))
	}
	if refused := counts[operate.Refused]; refused > 0 {
		return fmt.Errorf("%s refused, and so changed nothing; each result says why, and `eosproc key KEY` shows what the key still waits for", count(refused, "command"))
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
		return result + ": the record was forwarded to the task that owns its key; `eosproc key KEY` shows what happened to it there"
	case o.Outcome == operate.KeyParked && o.Wrote != nil:
		return fmt.Sprintf("%s: the command was carried out, but a later record of the key became dead letter %s", result, o.Wrote)
	case o.Outcome == operate.KeyParked:
		return result + ": the command was carried out, but another dead letter parks the key"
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
		result += "; the key's next records are being processed"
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
		printLine(a.stdout, "To see the dead letter that parks a key, run `eosproc key KEY`.")
	}
	if o := orders[0]; o.Value != nil && o.NotRepeated != "" && o.Outcome != operate.Refused {
		printLine(a.stdout, "These calls succeeded before the correction, so they are not made again: %s. Their replies are reused. To make one again, add --new-key STEP.", o.NotRepeated)
	}
	switch {
	case counts[operate.Queued] > 0:
		printLine(a.stdout, "A queued command is stored in Kafka, and is carried out as soon as its task runs. If several are queued for the same wait, only the first has an effect.")
	case counts[operate.Planned] > 0 && orders[0].Value != nil:
		printLine(a.stdout, "Dry run: nothing was sent. The value passes the steps as far as the first call or handler, where the trial stops.")
	case f.dryRun:
		printLine(a.stdout, "Dry run: nothing was sent.")
	}
	return nil
}
