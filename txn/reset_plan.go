package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/topology/plan"
)

// ResetRequest says where a stage should go on. A partition that no target names stays where it is if the
// state is kept, or as near as its log allows. If the state is cleared it goes to the topology's source.start.
type ResetRequest struct {
	To         []Target
	ClearState bool
	// Resend writes outputs again also to the topics that a stage reads. See withholding.
	Resend bool
	By     string
}

// Target is a place in some of the sources' partitions. The narrowest target that names a partition applies.
type Target struct {
	Topic     string // empty for every source
	Partition *int32 // nil for all

	// At most one of these is set. With none, the place is the start.
	End, Group bool
	Time       time.Time
	Offset     *int64
}

func (t Target) narrowness() int {
	switch {
	case t.Partition != nil:
		return 2
	case t.Topic != "":
		return 1
	}
	return 0
}

// resetPlanner holds all that a reset is decided from.
type resetPlanner struct {
	*Stored
	ResetRequest
	ts          *topics
	earlier     *agreement // blank if the journal has none
	checkpoints map[int32]*Checkpoint
	logs        map[string]Log
	committed   kadm.OffsetResponses // the group's
}

// PlanReset works out a reset, and changes nothing.
func (s *Stored) PlanReset(ctx context.Context, request ResetRequest) (*Reset, error) {
	p := &resetPlanner{Stored: s, ResetRequest: request}
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.checkTargets(), p.checkKeptState(), p.checkGroupTopic()); err != nil {
		return nil, err
	}
	r := &Reset{By: p.By, Time: time.Now().UTC().Truncate(time.Millisecond), ClearState: p.ClearState}
	r.next = p.nextAgreement(r.Time)
	r.Generation, r.next.Read = r.next.Generation, p.readSoFar()
	for _, source := range s.plan.Sources {
		moves, err := p.moves(ctx, source)
		if err != nil {
			return nil, err
		}
		r.Moves, r.next.Starts[source] = append(r.Moves, moves...), nil
		for _, m := range moves {
			r.next.Starts[source] = append(r.next.Starts[source], m.To)
		}
	}
	p.recallGrowths(r)
	r.next.Starts[s.rules.Inbox()] = p.inboxStarts()
	return r, p.explain(ctx, r)
}

func (p *resetPlanner) survey(ctx context.Context) (err error) {
	if p.ts, p.earlier, err = p.describe(ctx); err != nil {
		return err
	}
	p.earlier = cmp.Or(p.earlier, &agreement{})
	if _, exists := p.ts.byName[p.rules.Changelog()]; exists {
		if p.checkpoints, err = p.Checkpoints(ctx); err != nil {
			return err
		}
	}
	if p.logs, err = p.Inputs(ctx); err != nil {
		return err
	}
	p.committed, err = p.engine.admin.FetchOffsets(ctx, p.rules.ID)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("reading the offsets of the group %s: %w", p.rules.ID, err)
	}
	return nil
}

func (p *resetPlanner) checkTargets() error {
	for _, source := range p.plan.Sources {
		if _, exists := p.logs[source]; !exists {
			return fmt.Errorf("the source topic %s does not exist: create it, or correct the stage's source", source)
		}
	}
	for _, t := range p.To {
		if t.Topic != "" && !slices.Contains(p.plan.Sources, t.Topic) {
			return fmt.Errorf("stage %s does not read %q; it reads %s", p.plan.Name, t.Topic, strings.Join(p.plan.Sources, ", "))
		}
		if count := len(p.logs[t.Topic].Ends); t.Partition != nil && int(*t.Partition) >= count {
			return fmt.Errorf("%s has no partition %d; its last is %d", t.Topic, *t.Partition, count-1)
		}
	}
	return nil
}

// checkKeptState refuses to keep state that is gone, or that would be misread.
func (p *resetPlanner) checkKeptState() error {
	if p.ClearState {
		return nil
	}
	for _, c := range p.checkpoints {
		if name := p.rules.Journal(); c.Journal != p.ts.byName[name].id && !p.earlier.Clears(c) {
			return fmt.Errorf("%s was deleted or recreated, so the homes of the stored keys are unknown: use --clear-state", name)
		}
	}
	switch tasks, name := p.taskCount(p.ts), p.rules.Changelog(); {
	case p.earlier.Homes == 0:
		return nil
	case p.ts.byName[name].id != p.earlier.Changelog:
		return fmt.Errorf("%s was deleted or recreated, so there is no state to keep: use --clear-state", name)
	case tasks < p.earlier.Homes:
		return fmt.Errorf("the state is spread over %d homes, but the widest source has only %d partitions: add partitions, or use --clear-state", p.earlier.Homes, tasks)
	}
	return meaningOf(p.rules).mustBe(p.earlier.Meaning)
}

// checkGroupTopic refuses an inbox that the sources have shrunk below, if the group hands out its partitions.
func (p *resetPlanner) checkGroupTopic() error {
	if name := p.groupTopic(); p.ClearState && p.ts.byName[name].partitions > p.taskCount(p.ts) {
		return fmt.Errorf("%s has more partitions than the widest source, so some tasks could never start: delete that topic, and run the reset again", name)
	}
	return nil
}

// nextAgreement leaves the changelog's id, new homes and new sinks for ApplyReset, which may create topics.
func (p *resetPlanner) nextAgreement(now time.Time) *agreement {
	next := &agreement{
		Generation: max(now.UnixMilli(), p.earlier.Generation+1), Cleared: p.earlier.Cleared, Homes: p.earlier.Homes,
		Meaning: meaningOf(p.rules), Starts: map[string][]int64{}, Sinks: map[string]int32{}, Widths: map[string]int32{},
	}
	maps.Copy(next.Sinks, p.earlier.Sinks)
	for _, c := range p.checkpoints { // a lost journal's generations live on in them
		next.Generation = max(next.Generation, c.Generation+1)
	}
	if p.ClearState {
		next.Cleared, next.Homes = next.Generation, 0
		return next
	}
	if p.earlier.Homes > 0 {
		next.Meaning = p.earlier.Meaning // the kept positions may be from before an edit of order.latest
	}
	for topic, starts := range p.earlier.Starts { // a source that the topology lacks for now keeps its place
		for task := range int32(len(starts)) {
			at, _ := p.earlier.Next(p.checkpoints[task], topic, Log{}, task)
			next.Starts[topic] = append(next.Starts[topic], at)
		}
	}
	return next
}

// stay returns the move that changes as little as the partition's log allows.
func (p *resetPlanner) stay(topic string, task int32) Move {
	m, log := Move{Topic: topic, Partition: task}, p.logs[topic]
	m.From, m.Recreated = p.earlier.Next(p.checkpoints[task], topic, log, task)
	if at, has := p.groupOffset(topic, task); has && p.checkpoints[task] == nil && topic != p.rules.Inbox() {
		m.From = at
	}
	switch start, end := log.Starts[task], log.Ends[task]; {
	case m.Recreated:
		m.To, m.Note = start, "the topic was recreated"
	case m.From < start:
		m.To, m.Note = start, fmt.Sprintf("offsets %d to %d were deleted unread", m.From, start-1)
	case m.From > end:
		m.To, m.Note = end, fmt.Sprintf("the log now ends at %d", end)
	default:
		m.To = m.From
	}
	return m
}

func (p *resetPlanner) groupOffset(topic string, partition int32) (int64, bool) {
	o, has := p.committed.Lookup(topic, partition)
	return o.At, has && o.Err == nil && o.At >= 0
}

func (p *resetPlanner) moves(ctx context.Context, source string) ([]Move, error) {
	log := p.logs[source]
	moves := make([]Move, len(log.Ends))
	offsetsAt := map[plan.Start][]int64{}
	for i := range moves {
		m := &moves[i]
		*m = p.stay(source, int32(i))
		_, inGroup := p.groupOffset(source, m.Partition)
		start := p.plan.Start
		switch target, named := p.targetOf(m); {
		case named && (target.Offset != nil || target.Group):
			if err := p.moveExactly(m, target); err != nil {
				return nil, err
			}
			continue
		case named:
			start = plan.Start{Latest: target.End, Time: target.Time}
		case !p.ClearState && (p.earlier.Starts[source] != nil || inGroup):
			continue
		}
		if len(offsetsAt[start]) == 0 {
			offsets, err := p.startOffsets(ctx, source, int32(len(moves)), start)
			if err != nil {
				return nil, err
			}
			offsetsAt[start] = offsets
		}
		m.To = max(offsetsAt[start][i], log.Starts[i])
	}
	return moves, nil
}

func (p *resetPlanner) targetOf(m *Move) (target Target, named bool) {
	for _, t := range p.To {
		names := (t.Topic == "" || t.Topic == m.Topic) && (t.Partition == nil || *t.Partition == m.Partition)
		if names && t.narrowness() >= target.narrowness() {
			target, named = t, true
		}
	}
	return target, named
}

func (p *resetPlanner) moveExactly(m *Move, target Target) error {
	if target.Offset != nil {
		m.To = *target.Offset
	} else if at, has := p.groupOffset(m.Topic, m.Partition); has {
		m.To = at
	} else {
		return fmt.Errorf("the group %s has no offset for %s/%d: name another place for it", p.rules.ID, m.Topic, m.Partition)
	}
	if start, end := p.logs[m.Topic].Starts[m.Partition], p.logs[m.Topic].Ends[m.Partition]; m.To < start || m.To > end {
		return fmt.Errorf("%s/%d has no offset %d: choose one from %d to %d, or a time such as 2026-01-31T08:00:00Z", m.Topic, m.Partition, m.To, start, end)
	}
	return nil
}

// inboxStarts keeps the unread records along with the state. Without it, they would come ahead of their turn.
func (p *resetPlanner) inboxStarts() []int64 {
	starts := append([]int64{}, p.logs[p.rules.Inbox()].Ends...)
	for task := range starts {
		if !p.ClearState {
			starts[task] = p.stay(p.rules.Inbox(), int32(task)).To
		}
	}
	return starts
}
