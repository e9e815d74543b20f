package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/ops/reset"
)

type resetFlags struct {
	stageFlags
	to                                           []string
	keepState, clearState, resend, force, dryRun bool
}

func resetCommand(a *app) *cobra.Command {
	var f resetFlags
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Move a stopped stage to other offsets, and keep or clear its state",
		Long: "Move a stopped stage to other offsets. The command first prints what will happen to the state and the outputs.\n" +
			"If an error has stopped the stage or one of its tasks, the instances may stay up: they pause this stage for the reset.\n\n" +
			"A partition goes where --to says. If no --to names it:\n" +
			"  with the state cleared, it goes to the topology's source.start;\n" +
			"  with the state kept, it stays, or goes to the nearest offset that still exists.\n" +
			"So `eosproc reset` with no flags gets a stage going again after unread records were deleted, or a source was recreated.",
		Example: "  eosproc reset --clear-state --to start --dry-run\n  eosproc reset --keep-state --to 2026-01-31T08:00:00Z\n" +
			"  eosproc reset --keep-state --to order-events/3=1200",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := f.request()
			if err != nil {
				return err
			}
			return f.with(cmd.Context(), a, func(stage *operate.Stage) error { return f.reset(cmd.Context(), a, stage, request) })
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.to, "to", nil, "move to `[TOPIC[/PARTITION]=]PLACE`, where PLACE is start, end, group (the consumer group's offsets),\n"+
		"an offset, a time, or an age such as 2h; may be repeated")
	flags.BoolVar(&f.keepState, "keep-state", false, "keep every key's state")
	flags.BoolVar(&f.clearState, "clear-state", false, "delete every key's state, held records and open dead letters")
	flags.BoolVar(&f.resend, "resend", false, "write outputs again even to topics that a stage of this topology reads")
	flags.BoolVar(&f.force, "force", false, "accept the listed risks: records that are lost or take effect twice, or keys that wait for ever")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would happen, and change nothing")
	excludeEachOther(cmd, "keep-state", "clear-state")
	return cmd
}

func (f *resetFlags) request() (reset.Request, error) {
	request := reset.Request{ClearState: f.clearState, Resend: f.resend}
	if len(f.to) > 0 && !f.keepState && !f.clearState {
		return request, usageErrorf("--to needs --keep-state or --clear-state; add --dry-run to see what either would do")
	}
	for _, text := range f.to {
		target, ok := parseTarget(text)
		if !ok {
			return request, usageErrorf("--to is %q; use start, end, group, an offset, %s; to move only one topic or partition, put TOPIC= or TOPIC/PARTITION= first", text, momentForms)
		}
		request.To = append(request.To, target)
	}
	return request, nil
}

func parseTarget(text string) (target reset.Target, ok bool) {
	if where, place, scoped := strings.Cut(text, "="); scoped {
		topic, digits, hasPartition := strings.Cut(where, "/")
		partition, err := strconv.ParseUint(digits, 10, 31)
		if topic == "" || hasPartition && err != nil {
			return target, false
		}
		if text, target.Topic = place, topic; hasPartition {
			target.Partition = new(int32(partition))
		}
	}
	switch strings.ToLower(text) {
	case "start", "earliest":
	case "end", "latest":
		target.End = true
	case "group":
		target.Group = true
	default:
		offset, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			target.Time, ok = parseMoment(text)
			return target, ok
		}
		target.Offset = new(int64(offset))
	}
	return target, true
}

func (f *resetFlags) reset(ctx context.Context, a *app, stage *operate.Stage, request reset.Request) error {
	next := "Start it again with `eosproc run`."
	if !f.dryRun {
		resume, err := stage.PauseIfStopped(ctx)
		if err != nil {
			return err
		} else if resume != nil {
			defer resume()
			next = "Instances that still run go on by themselves. Start any other with `eosproc run`."
		}
	}
	return f.resetStopped(ctx, a, stage, request, next)
}

func (f *resetFlags) resetStopped(ctx context.Context, a *app, stage *operate.Stage, request reset.Request, next string) error {
	r, err := stage.PlanReset(ctx, request, f.dryRun)
	if err != nil {
		return err
	}
	if !f.json {
		printReset(a.stdout, r)
	}
	if len(r.Hazards) > 0 && !f.force {
		err = errors.New("nothing was reset, because of the risks above; choose other offsets with --to, or accept the risks with --force")
	} else if !f.dryRun {
		err = stage.Reset(ctx, r)
	}
	switch {
	case f.json:
		return cmp.Or(err, printJSON(a.stdout, struct {
			Stage string `json:"stage"`
			*reset.Plan
			DryRun  bool `json:"dry_run"`
			Applied bool `json:"applied"`
		}{stage.Name(), r, f.dryRun, err == nil && !f.dryRun}))
	case err != nil:
	case f.dryRun:
		printLine(a.stdout, "Dry run: nothing was changed.")
	default:
		printLine(a.stdout, "Stage %s is reset. %s", stage.Name(), next)
	}
	return err
}

func printReset(w io.Writer, r *reset.Plan) {
	t := newTable("TOPIC", "PARTITION", "FROM", "TO", "NOTE")
	for _, m := range r.Moves {
		t.add(m.Topic, m.Partition, m.From, m.To, m.Note)
	}
	_ = t.print(w) // A closed standard output must not decide whether the reset happens.
	for _, effect := range r.Effects {
		printLine(w, "%s", effect)
	}
	for _, hazard := range r.Hazards {
		printLine(w, "Risk: %s", hazard)
	}
}
