package txn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/plan"
)

// planRepeats decides what the records that are read again may do a second time, and says so.
func (p *resetPlanner) planRepeats(ctx context.Context, r *Reset, sum reach) error {
	was, err := p.surveyPast(ctx)
	if err != nil {
		return err
	}
	// Done is noted also if the state is kept, or a later reset would take a record that is held on its
	// second reading for one that never had its turn.
	r.next.Done, r.next.Withheld = was.done, p.earlier.Withheld
	again := p.readAgain(r.Moves, was.done)
	if p.ClearState {
		r.next.Withheld = nil
	}
	fed := slices.DeleteFunc(slices.Clone(p.plan.FedTopics), func(topic string) bool { return p.earlier.Sinks[topic] == 0 })
	if sum.skipped > 0 && slices.Contains(p.engine.plan.Downstream(fed), p.plan) {
		r.hazard("The stage's outputs come back to it, so those that are skipped never finish what an earlier record began.")
	}
	if p.ClearState && len(fed) > 0 && p.stateIsLost() && !p.Resend {
		r.hazard("It is no longer known which records had their turn, so they may write to %s again, and take effect twice in %s. "+
			"To have that, use --resend.", listed(fed), stageNames(p.engine.plan.Downstream(fed)))
	}
	if len(again) == 0 {
		return nil
	}
	takeEffect := p.ClearState || p.rules.InArrivalOrder() || p.rules.Order.ForgetAfter > 0
	switch {
	case len(fed) == 0:
	case p.Resend:
		r.next.Done, r.next.Withheld = nil, nil
		p.explainResending(r, fed)
	default:
		r.next.Withheld = &withholding{Topics: fed, Done: was.done, Logic: p.plan.Logic}
		if takeEffect {
			p.explainWithholding(r, fed, was)
		}
	}
	if !takeEffect {
		return nil
	}
	p.explainSecondEffects(r)
	return p.explainCalls(ctx, r, again)
}

// readAgain returns, for each partition that has any, the first stretch of done that the reset brings back.
func (p *resetPlanner) readAgain(moves []Move, done []readSpan) (again []kafka.Range) {
	for _, m := range moves {
		spans := inPartition(done, m.Topic, p.logs[m.Topic].ID, m.Partition)
		first := slices.IndexFunc(spans, func(span readSpan) bool { return span.To > m.To })
		if first >= 0 && (p.ClearState || m.To < m.From) {
			again = append(again, kafka.Range{Topic: m.Topic, Partition: m.Partition, From: max(spans[first].From, m.To), To: spans[len(spans)-1].To})
		}
	}
	return again
}

func (p *resetPlanner) explainWithholding(r *Reset, fed []string, was past) {
	r.effect("Records that had their turn write nothing more to %s: what they wrote stays there, and counts once in %s. "+
		"To write it again, use --resend.", listed(fed), stageNames(p.engine.plan.Downstream(fed)))
	if why := p.whyReplayMayDiffer(r, was); why != "" {
		r.hazard("The outputs that stay in %s may not be those that the records give now: %s. "+
			"Keep them with --force, or write them again with --resend.", listed(fed), why)
	}
	hasUnread := slices.ContainsFunc(r.Moves, func(m Move) bool { return max(m.From, m.To) < p.logs[m.Topic].Ends[m.Partition] })
	if p.ClearState && p.rules.Order.Sequence != nil && p.scattered() && hasUnread {
		r.hazard("An unread record may repeat an event from another partition, and would write it to %s a second time "+
			"if the replay reads it first. Let the stage catch up before the reset.", listed(fed))
	}
}

// scattered reports that a key's records may have come by several partitions since the state was last cleared.
func (p *resetPlanner) scattered() bool {
	for _, c := range p.checkpoints {
		if !p.earlier.Clears(c) && c.Totals.Forwarded > 0 {
			return true
		}
	}
	return len(p.plan.Sources) > 1
}

func (p *resetPlanner) whyReplayMayDiffer(r *Reset, was past) string {
	var edited, repeated bool
	scattered := p.scattered()
	for _, c := range p.checkpoints {
		if !p.earlier.Clears(c) {
			edited = edited || c.Logic != "" && c.Logic != p.plan.Logic
			repeated = repeated || c.Totals.Duplicate > 0
		}
	}
	remembers := p.rules.KeepsState() || p.rules.Steps.Any(core.Effects.DropsRepeats) || p.rules.Order.Latest != nil
	startsMidway := slices.ContainsFunc(r.Moves, func(m Move) bool {
		spans := inPartition(was.done, m.Topic, p.logs[m.Topic].ID, m.Partition)
		return len(spans) > 0 && spans[0].From < m.To || p.logs[m.Topic].Compacted
	})
	switch w := p.earlier.Withheld; {
	case edited, w != nil && w.Logic != p.plan.Logic && len(p.readSinceClear()) == 0:
		return "the stage was edited since it wrote them"
	case was.unlisted:
		return "not all the records that are held, dead-lettered or skipped can be listed, and the others would never write there"
	case !p.ClearState && p.rules.InArrivalOrder() && len(was.unfinished) > 0:
		return "records that are held or dead-lettered would write there twice"
	case p.ClearState && remembers && startsMidway:
		return "the state is rebuilt without the records before the new start"
	case p.ClearState && remembers && p.rules.Order.Sequence == nil && scattered:
		return "a key's records came by several partitions, and may now meet in another order"
	case p.ClearState && p.rules.Order.Sequence != nil && scattered && repeated && len(was.unfinished) > 0:
		return "a held, dead-lettered or skipped event may have a duplicate in another partition, and would never write there if that is read first"
	case p.ClearState && p.lostStrays():
		return p.rules.Inbox() + " has lost records, which would never write there"
	}
	return ""
}

func (p *resetPlanner) explainResending(r *Reset, fed []string) {
	r.effect("Records write to %s again, after what they wrote before.", listed(fed))
	for _, stage := range p.engine.plan.Downstream(fed) {
		switch {
		case stage == p.plan:
			r.hazard("The stage reads both its old outputs and the new ones, and each takes effect: first add a step that drops the old ones.")
		case !stage.Rules.InArrivalOrder():
			r.effect("Stage %s drops what it has seen, by its order rule.", stage.Name)
		case stage.Rules.MakesCalls():
			r.hazard("Stage %s takes them for new records, and repeats its calls under new idempotency keys.", stage.Name)
		default:
			r.effect("Stage %s takes them for new records. To have it start over with them, stop it and run "+
				"`eosproc reset --stage %[1]s --clear-state --to end` before this stage starts.", stage.Name)
		}
	}
}

// explainSecondEffects covers what counts twice although the state is kept.
func (p *resetPlanner) explainSecondEffects(r *Reset) {
	switch {
	case p.ClearState:
	case !p.rules.InArrivalOrder():
		r.hazard("Keys that were forgotten count as new, so their records take effect a second time.")
	case p.rules.KeepsState():
		r.hazard("The kept state already counts the records that are read again, and would count them twice. To rebuild it, use --clear-state.")
	}
}

func (p *resetPlanner) explainCalls(ctx context.Context, r *Reset, again []kafka.Range) error {
	if !p.rules.MakesCalls() {
		return nil
	}
	if was, now := p.earlier.Meaning, meaningOf(p.rules); was.Key != now.Key || was.Identity != now.Identity || was.Order != now.Order {
		r.hazard("The stage's key, order rule or identity has changed, so calls may repeat under new idempotency keys, and take effect twice.")
	}
	oldest, err := p.oldestOf(ctx, again, r.Time)
	if err != nil {
		return err
	}
	if r.Time.Sub(oldest) > core.IdempotencyKeyLife {
		r.hazard("Calls or handlers run again for records that are more than 24 hours old. " +
			"A provider may have forgotten their idempotency keys, and act a second time. To avoid that, choose a later place, such as --to 23h.")
	}
	return p.explainCallHistory(ctx, r, oldest)
}

// oldestOf looks at the first record of each range, which is the first that was called for. Nothing keeps
// the time of a call, so the record's stands in; one from the future tells nothing, and counts as ancient.
func (p *resetPlanner) oldestOf(ctx context.Context, ranges []kafka.Range, now time.Time) (time.Time, error) {
	errFound, oldest := errors.New("found"), now
	for _, wanted := range ranges {
		err := kafka.ReadRanges(ctx, p.engine.plan.Cluster, []kafka.Range{wanted}, func(first *kgo.Record) error {
			if time.Until(first.Timestamp) > time.Minute {
				oldest = time.Time{}
			} else if first.Timestamp.Before(oldest) {
				oldest = first.Timestamp
			}
			return errFound
		})
		if err != nil && !errors.Is(err, errFound) {
			return oldest, err
		}
	}
	return oldest, nil
}

func listed(names []string) string { return strings.Join(names, ", ") }

func stageNames(stages []*plan.Stage) string {
	var names []string
	for _, stage := range stages {
		names = append(names, "stage "+stage.Name)
	}
	return listed(names)
}
