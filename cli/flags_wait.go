package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/stored"
)

// waitFlags pick the waits that `retry` or `skip` ends.
type waitFlags struct {
	sendFlags
	action stored.Action
	all    bool
	filter operate.Filter
	// Only `retry` sets value and newKey.
	value  []byte
	newKey string
}

func (f *waitFlags) register(cmd *cobra.Command) {
	f.sendFlags.register(cmd)
	reasonFlag(cmd, &f.filter.Reason, "act only on the keys with this wait (gap, retry, parked), or on the dead letters with this `REASON`")
	cmd.Flags().BoolVar(&f.all, "all", false, "act on every key")
	textFlag(cmd, &f.filter.ID, "id", "act only on the dead letter with this `ID`, such as 3-17")
	excludeEachOther(cmd, "all", "id")
}

// readKey completes the filter, and checks that it picks something that the action can end.
func (f *waitFlags) readKey(args []string) (err error) {
	switch wait := f.filter.Reason.Wait(); {
	case f.all && len(args) > 0:
		return usageErrorf("give a key or --all, not both")
	case !f.all && len(args) == 0 && f.filter.ID == nil:
		return usageErrorf("give a key, a dead letter's --id, or --all; `eosproc keys` lists the waiting keys")
	case wait == stored.Busy:
		return usageErrorf("a busy key goes on by itself when its step returns; no command can end that wait")
	case wait == stored.Clock:
		return usageErrorf("a key that waits for the clock goes on by itself when the input has been read; `eosproc status` names that input")
	case wait == stored.Gap && f.action == stored.Retry:
		return usageErrorf("a gap cannot be retried; send the missing record, or use `eosproc skip`")
	case f.all && f.action == stored.Skip && f.filter.Reason == "":
		return usageErrorf("skip --all needs a --reason, such as gap or rejected, to say what to give up")
	}
	f.filter.Key, err = keyArgument(args)
	return err
}

func (f *waitFlags) run(ctx context.Context, a *app) error {
	return f.send(ctx, a, func(stage *operate.Stage) (operate.Plan, error) {
		p, err := stage.PlanWaits(ctx, f.action, f.filter, f.invocation(a))
		if err == nil {
			err = f.narrow(&p, f.invocation(a))
		}
		return p, err
	})
}

// narrow fits the plan to the flags. It fails if they leave open which of several dead letters is meant.
func (f *waitFlags) narrow(p *operate.Plan, cli operate.Invocation) error {
	switch n, byWait := len(p.Commands), !f.filter.PicksLetters(); {
	case f.value != nil && n == 0:
		return fmt.Errorf("the --value was not used, because there is no record to correct: %s", p.WhyNone)
	case f.value != nil && n > 1:
		return usageErrorf("--value corrects one record, and the key has %s; choose one with --id", listLetters(p.Commands))
	case f.newKey != "" && n > 1:
		return usageErrorf("--new-key is for one record, and the key has %s; choose one with --id", listLetters(p.Commands))
	case n == 1 && (f.value != nil || f.newKey != ""):
		p.Commands[0].Value, p.Commands[0].NewKey = f.value, f.newKey
	case byWait && f.action == stored.Retry && slices.ContainsFunc(p.Commands, isConflict):
		p.Commands = slices.DeleteFunc(p.Commands, isConflict)
		p.WhyNone = "the dead letter is a conflict (another event has its sequence number), so it cannot pass unchanged; give it a corrected --value, or skip it"
	case byWait && f.action == stored.Skip && !f.all && n > 1: // One of them may be the producer's correction of another.
		return usageErrorf("nothing was skipped, because the key is parked by %s; see `%s`, then choose one with --id, or use --all with --reason",
			listLetters(p.Commands), cli.Line(f.filter.Key, "key"))
	}
	return nil
}

func isConflict(c operate.Command) bool { return c.Reason == stored.Conflict }

func listLetters(commands []operate.Command) string {
	const most = 10
	var names []string
	for _, c := range commands[:min(len(commands), most)] {
		names = append(names, fmt.Sprintf("%s (%s)", c.Letter, c.Reason))
	}
	if len(commands) > most {
		names = append(names, "...")
	}
	return count(len(commands), "dead letter") + ": " + strings.Join(names, ", ")
}
