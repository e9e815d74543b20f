package operate

import (
	"context"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/processor/stored"
)

// Plan is the commands that one `retry`, `skip`, `dlq replay` or `clear-position` comes to.
type Plan struct {
	Commands []Command
	// WhyNone says why there are no commands, if there are none.
	WhyNone string
}

// PlanWaits plans to end the waits that f picks. An id, or a dead letter's reason, picks dead letters whether or
// not they park a key. Otherwise f picks the present wait of its key, or of every key.
func (s *Stage) PlanWaits(ctx context.Context, action stored.Action, f Filter, cli Invocation) (Plan, error) {
	if f.PicksLetters() {
		return s.PlanLetters(ctx, action, f)
	}
	v, err := s.survey(ctx)
	switch {
	case err != nil:
		return Plan{}, err
	case f.Key != nil:
		return v.planForKey(ctx, action, f, cli)
	case f.Reason == "":
		return v.planForAll(ctx, action, "no key is parked or waits for a retry", "parked", "retry")
	}
	return v.planForAll(ctx, action, "no key is waiting with the reason "+string(f.Reason), f.Reason)
}

func (v *survey) planForKey(ctx context.Context, action stored.Action, f Filter, cli Invocation) (p Plan, err error) {
	status, err := v.keyInAnySpelling(ctx, *f.Key)
	if f.Reason == "" || f.Reason.Wait() == status.Wait {
		p.Commands = status.commands(action)
	}
	switch {
	case !status.Known:
		p.WhyNone = "nothing is stored for the key"
	case status.Wait == stored.NotWaiting && status.OpenLetters == 0:
		p.WhyNone = "the key is not waiting"
	default:
		p.WhyNone = fmt.Sprintf("this command cannot move the key on (wait: %s; open dead letters: %d); `%s` says what it waits for",
			status.Wait, status.OpenLetters, cli.Line(f.Key, "key"))
	}
	return p, err
}

func (v *survey) planForAll(ctx context.Context, action stored.Action, whyNone string, waits ...Reason) (Plan, error) {
	p := Plan{WhyNone: whyNone}
	seen := map[Key]bool{} // A key that makes progress meanwhile comes again on a later page.
	err := v.askAll(ctx, Query{Kind: waitersKind, Reasons: waits}, func(a Answer) bool {
		for _, status := range a.Waiters {
			if !seen[status.Key] {
				seen[status.Key], p.Commands = true, append(p.Commands, status.commands(action)...)
			}
		}
		return true
	})
	return p, err
}

// PlanLetters plans a command for each open dead letter that f picks. Each task's are sorted as they were written.
func (s *Stage) PlanLetters(ctx context.Context, action stored.Action, f Filter) (Plan, error) {
	p := Plan{WhyNone: "no open dead letter matches"}
	v, err := s.survey(ctx)
	if err != nil {
		return p, err
	}
	err = v.eachOpen(ctx, f, false, func(l Letter) { p.Commands = append(p.Commands, l.command(action)) })
	slices.SortFunc(p.Commands, func(a, b Command) int { return compareIDs(*a.Letter, *b.Letter) })
	return p, err
}

// PlanClearing plans to clear a key's position. With a nil key, it plans to clear those of all keys.
func (s *Stage) PlanClearing(ctx context.Context, key *Key) (Plan, error) {
	p := Plan{WhyNone: "the key has no position to clear"}
	if !s.stage.Rules.Order.KeepsNewest {
		return p, fmt.Errorf("stage %s does not use order.latest, so its keys have no positions to clear", s.Name())
	}
	v, err := s.survey(ctx)
	if err != nil {
		return p, err
	}
	if key == nil {
		for task := range v.agreed.Homes {
			p.Commands = append(p.Commands, Command{Action: stored.ClearPosition, Outcome: Planned, task: task})
		}
		return p, nil
	}
	status, err := v.keyInAnySpelling(ctx, *key)
	if status.Position != "" {
		p.Commands = []Command{{Action: stored.ClearPosition, Key: &status.Key, Position: status.Position, Outcome: Planned, task: status.Task}}
	}
	return p, err
}
