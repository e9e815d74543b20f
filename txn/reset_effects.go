package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/core"
)

// reach sums up a reset's moves, in offsets.
type reach struct {
	again, skipped int64
	// partial is set if a key's first records may lie before the new starts.
	partial bool
}

func (p *resetPlanner) reachOf(moves []Move) (sum reach) {
	for _, m := range moves {
		from := m.From
		if m.Recreated {
			from = 0
		}
		sum.again += max(min(from, p.logs[m.Topic].Ends[m.Partition])-m.To, 0)
		sum.skipped += max(m.To-from, 0)
		sum.partial = sum.partial || m.To > 0 || p.logs[m.Topic].Compacted
	}
	return sum
}

// explain fills in what the reset does, and what an operator must accept.
func (p *resetPlanner) explain(ctx context.Context, r *Reset) error {
	r.Hazards = []string{}
	if p.earlier.NeedsUpgrade() && !p.earlier.UpgradeBegan() {
		r.hazard("The stage is in format 1, and this reset begins its upgrade: the release that ran it so far can never run it again.")
	}
	sum, order := p.reachOf(r.Moves), p.rules.Order
	if p.ClearState {
		if err := p.explainClearing(ctx, r, sum); err != nil {
			return err
		}
	} else {
		p.explainKeeping(r, sum)
	}
	if sum.skipped > 0 {
		r.effect("Records at %d unread offsets are never processed.", sum.skipped)
	}
	stateless := p.ClearState || len(p.checkpoints) == 0
	var gaps string
	switch {
	case order.Sequence == nil:
	case stateless && sum.partial && !order.AnyFirst:
		gaps = fmt.Sprintf("With no state each key expects number %d, but the sources are not read whole from offset 0. A key that began earlier", order.First)
	case !stateless && sum.skipped > 0:
		gaps = "A key that had a record among those skipped"
	case order.ForgetAfter > 0 && sum.again > 0 && sum.partial && !order.AnyFirst:
		gaps = "A forgotten key that is read again from its middle"
	}
	if gaps != "" && order.SkipGapsAfter > 0 {
		r.effect("%s waits %v at the gap.", gaps, order.SkipGapsAfter)
	} else if gaps != "" {
		r.hazard("%s waits for ever, until `eosproc skip` moves it on.", gaps)
	}
	return p.planRepeats(ctx, r, sum)
}

func (r *Reset) effect(format string, args ...any) {
	r.Effects = append(r.Effects, fmt.Sprintf(format, args...))
}

func (r *Reset) hazard(format string, args ...any) {
	r.Hazards = append(r.Hazards, fmt.Sprintf(format, args...))
}

func (p *resetPlanner) explainKeeping(r *Reset, sum reach) {
	r.effect("State is kept, with its held records and open dead letters. Outputs already written stay.")
	if sum.again == 0 {
		return
	}
	order := p.rules.Order
	switch {
	case order.Sequence != nil:
		r.effect("Records at %d offsets are read again. Those whose numbers are used up give no output: they are dropped as duplicates, "+
			"unless the stage never read them. To write outputs again, use --clear-state.", sum.again)
	case order.Latest != nil:
		r.effect("Records at %d offsets are read again. Those no newer than their key's last reach no sink. To write outputs again, use --clear-state.", sum.again)
	default:
		r.effect("Records at %d offsets are read again, and take effect a second time: on state, calls and outputs.", sum.again)
	}
	switch {
	case order.Sequence == nil && order.Latest == nil:
	case p.lostStrays():
		r.effect("%s has lost records, so what was a conflict, late or unreadable is dead-lettered a second time.", p.rules.Inbox())
	default:
		r.effect("What the order rule has dead-lettered gets no second letter, so skips and corrections stand.")
	}
	if order.StaleTopic != "" {
		r.effect("Those that are now stale are copied to %s.", order.StaleTopic)
	}
}

func (p *resetPlanner) explainClearing(ctx context.Context, r *Reset, sum reach) error {
	var held, letters int64
	for _, c := range p.checkpoints {
		if !p.earlier.Clears(c) {
			held, letters = held+c.Totals.Held, letters+c.Totals.OpenLetters
		}
	}
	r.effect("Every key's state is deleted (held records: %d, open dead letters: %d). Outputs and dead letters already written stay.", held, letters)
	if sum.again > 0 {
		r.effect("Records at %d offsets are read again: their outputs are written a second time, and their calls repeat with the same idempotency keys.", sum.again)
		r.effect("Skips and corrections are undone: each record comes as the source has it, and may stop its key again.")
	}
	recreated := slices.ContainsFunc(r.Moves, func(m Move) bool { return m.Recreated })
	if held > 0 && (sum.partial || recreated) {
		r.hazard("The held records (%d) are deleted, and may not be read again.", held)
	}
	lost, err := p.lostInInbox(ctx, r)
	if lost > 0 {
		r.hazard("Unread records in %s (%d) are lost: strays or queued commands. Run the stage until it has read them.", p.rules.Inbox(), lost)
	}
	return err
}

// lostInInbox counts the unread inbox records that the sources will not bring again.
func (p *resetPlanner) lostInInbox(ctx context.Context, r *Reset) (lost int, err error) {
	again := map[core.Origin]int64{} // by partition
	for _, m := range r.Moves {
		if !m.Recreated {
			again[core.Origin{Topic: m.Topic, Partition: m.Partition}] = m.To
		}
	}
	err = p.eachUnreadInInbox(ctx, func(origin core.Origin, isStray bool) {
		from, isRead := again[core.Origin{Topic: origin.Topic, Partition: origin.Partition}]
		if !isStray || !isRead || origin.Offset < from {
			lost++
		}
	})
	return lost, err
}

func (p *resetPlanner) eachUnreadInInbox(ctx context.Context, each func(origin core.Origin, isStray bool)) error {
	inbox := p.rules.Inbox()
	for task, end := range p.logs[inbox].Ends {
		unread := offsets.Range{Topic: inbox, Partition: int32(task), From: p.stay(inbox, int32(task)).To, To: end}
		err := kafka.ReadRange(ctx, p.engine.plan.Cluster, unread, func(record *kgo.Record) error {
			each(core.StrayOrigin(record.Value))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
