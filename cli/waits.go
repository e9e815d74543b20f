package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/core"
)

// waitFlags pick the waits that `retry` or `skip` ends.
type waitFlags struct {
	sendFlags
	action core.Action
	all    bool
	reason reasonFlag
	id     string
	value  []byte
	newKey string
}

func (f *waitFlags) register(cmd *cobra.Command) {
	f.sendFlags.register(cmd)
	f.reason.register(cmd, "act only on the keys with this wait (gap, retry, parked), or on the dead letters with this `REASON`")
	cmd.Flags().BoolVar(&f.all, "all", false, "act on every key")
	cmd.Flags().StringVar(&f.id, "id", "", "act only on the dead letter with this `ID`, such as 3-17")
	excludeEachOther(cmd, "all", "id")
}

func (f *waitFlags) filter(args []string) (filter operate.Filter, err error) {
	switch wait := f.reason.Wait(); {
	case f.all && len(args) > 0:
		return filter, usageErrorf("give a key or --all, not both")
	case !f.all && len(args) == 0 && f.id == "":
		return filter, usageErrorf("give a key, a dead letter's --id, or --all; `eosproc keys` lists the waiting keys")
	case wait == core.Busy:
		return filter, usageErrorf("a busy key goes on by itself when its step returns; no command can end that wait")
	case wait == core.Clock:
		return filter, usageErrorf("a key that waits for the clock goes on by itself when the input has been read; `eosproc status` names that input")
	case wait == core.Gap && f.action == core.Retry:
		return filter, usageErrorf("a gap cannot be retried; send the missing record, or use `eosproc skip`")
	case f.all && f.action == core.Skip && f.reason.Reason == "":
		return filter, usageErrorf("skip --all needs a --reason, such as gap or rejected, to say what to give up")
	}
	filter.Reason = f.reason.Reason
	if filter.ID, err = parseLetterID(f.id); err == nil && len(args) > 0 {
		filter.Key, err = parseKey(args[0])
	}
	return filter, err
}

func parseLetterID(text string) (*core.LetterID, error) {
	if text == "" {
		return nil, nil
	}
	id := new(core.LetterID)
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
		byWait := filter.ID == nil && !filter.Reason.OfLetter()
		switch {
		case f.value != nil && len(orders) == 0:
			return fmt.Errorf("the --value was not used, because there is no record to correct: %s", idle)
		case f.value != nil && len(orders) > 1:
			return usageErrorf("--value corrects one record, and the key has %s; choose one with --id", listLetters(orders))
		case f.newKey != "" && len(orders) > 1:
			return usageErrorf("--new-key is for one record, and the key has %s; choose one with --id", listLetters(orders))
		case len(orders) == 1 && (f.value != nil || f.newKey != ""):
			orders[0].Value, orders[0].NewKey = f.value, f.newKey
		case byWait && f.action == core.Retry && slices.ContainsFunc(orders, isConflict):
			orders = slices.DeleteFunc(orders, isConflict)
			idle = "the dead letter is a conflict (another event has its sequence number), so it cannot pass unchanged; give it a corrected --value, or skip it"
		case byWait && f.action == core.Skip && !f.all && len(orders) > 1: // one may be the producer's correction of another
			return usageErrorf("nothing was skipped, because the key is parked by %s; see `%s`, then choose one with --id, or use --all with --reason",
				listLetters(orders), f.invocation(a).Line(filter.Key, "key"))
		}
		return f.send(ctx, a, stage, orders, idle)
	})
}

func isConflict(o operate.Order) bool { return o.Reason == core.Conflict }

func listLetters(orders []operate.Order) string {
	const most = 10
	var names []string
	for _, o := range orders[:min(len(orders), most)] {
		names = append(names, fmt.Sprintf("%s (%s)", o.Letter, o.Reason))
	}
	if len(orders) > most {
		names = append(names, "...")
	}
	return count(len(orders), "dead letter") + ": " + strings.Join(names, ", ")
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
		return orders, "no key is waiting with the reason " + string(filter.Reason), err
	}
	story, err := stage.Key(ctx, *filter.Key)
	if filter.Reason == "" || filter.Reason.Wait() == story.Wait {
		orders = story.Orders(f.action)
	}
	switch {
	case !story.Known:
		idle = "nothing is stored for the key"
	case story.Wait == core.NotWaiting && story.OpenLetters == 0:
		idle = "the key is not waiting"
	default:
		idle = fmt.Sprintf("this command does not apply to the key, whose wait is %s, with %s; see `%s`", story.Wait, count(story.OpenLetters, "open dead letter"), f.invocation(a).Line(filter.Key, "key"))
	}
	return orders, idle, err
}

const noLetterMatches = "no open dead letter matches"
