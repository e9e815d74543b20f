package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

// A record can take effect twice although the stage gave it one turn: another consumer handled it too, or a
// reset wrote its output again to a stage that had counted it.

const causeResent = "a reset wrote it again, and a stage that reads the topic takes both for new records"

// checkTakeover demands that the group which the stage took over from has read no further.
func (a *audit) checkTakeover(ctx context.Context) {
	group, c := a.stage.Start.Group, &a.cut
	if group == "" || group == a.rules.ID || c.agreed.Generation > 0 {
		return
	}
	committed, err := kadm.NewClient(a.client).FetchOffsets(ctx, group)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		a.limit(fmt.Sprintf("whether the group %s has read on since the stage took over from it: %v", group, err))
		return
	}
	for _, source := range a.stage.Sources {
		for p := range int32(len(c.agreed.Starts[source])) {
			from, _ := c.agreed.Next(nil, source, c.logs[source], p)
			next, recreated := c.next(source, p)
			theirs, _ := committed.Lookup(source, p)
			if to := min(next, theirs.At); to > from && !recreated {
				a.flag(Discrepancy{Kind: Duplicate, Inputs: []core.Origin{{Topic: source, Partition: p, Offset: from}},
					Detail: fmt.Sprintf("the group %s has read on since the stage took over from it, so both handled the offsets from here to %d", group, to-1)})
			}
		}
	}
}

// findReaders notes, after a reset that read everything again, where each sink is read from by a stage
// that cannot tell a repeat from a new record.
func (a *audit) findReaders(ctx context.Context) error {
	if a.cut.agreed.Generation == 0 || a.history.resent || !a.readsAllAgain() {
		return nil
	}
	for _, reader := range a.plan.Stages {
		if dropsRepeats(reader.Rules) || !slices.ContainsFunc(reader.Sources, func(topic string) bool { return a.topic(topic) != nil }) {
			continue
		}
		agreed, err := txn.NewStored(a.client, a.plan, reader, slog.New(slog.DiscardHandler)).Agreement(ctx)
		if errors.Is(err, txn.ErrNeverRan) {
			continue
		} else if err != nil {
			return err
		}
		for _, source := range reader.Sources {
			if t := a.topic(source); t != nil && !t.keysOnly && !a.isWrittenByOthers(source) {
				t.readFrom = agreed.Starts[source]
			}
		}
	}
	return nil
}

func (a *audit) readsAllAgain() bool {
	for source, firsts := range a.history.firstStarts {
		for p, first := range firsts {
			if source == a.rules.Inbox() {
				break
			}
			log := a.cut.logs[source]
			if start, _ := a.cut.agreed.Next(nil, source, log, int32(p)); p >= len(log.Starts) || max(start, log.Starts[p]) > max(first, 0) {
				return false
			}
		}
	}
	return true
}

func dropsRepeats(rules *core.Rules) bool {
	return rules.Order.Sequence != nil || rules.Order.Latest != nil ||
		slices.ContainsFunc(rules.Steps, func(s core.Step) bool { return s.Effects().DropsRepeats() && s.When == nil })
}

func (a *audit) isWrittenByOthers(topic string) bool {
	return topic == a.rules.DeadLetter.Topic ||
		slices.ContainsFunc(a.plan.Stages, func(s *plan.Stage) bool { return s != a.stage && slices.Contains(s.Rules.Written(), topic) })
}

// cameBackTwice reports that got[extra] repeats an output from before a reset, and that a stage reads both.
func (a *audit) cameBackTwice(topic *sinkTopic, wanted []*expectation, got []sighting, extra int) bool {
	first, second := &got[0], &got[extra]
	if topic.readFrom == nil || a.unseen != "" || extra == 0 || !first.ours || !second.ours || a.isAfterCut(topic, second) ||
		int(first.partition) < len(topic.readFrom) && first.offset < topic.readFrom[first.partition] {
		return false
	}
	if topic.blind { // so it is not known how many there should be, but format 1 wrote every output again
		return a.cut.agreed.Format == 1 && slices.ContainsFunc(a.history.moves, func(m txn.Move) bool {
			return m.Topic == topic.Topic && int64(m.Partition) == first.partition && first.offset < m.From && m.From <= second.offset
		}) && !a.history.upgraded
	}
	return len(wanted) > 0 && len(got) >= 2*len(wanted)
}

// withheld reports that a record's output to a topic is the one that it wrote before a reset.
func (a *audit) withheld(topic *sinkTopic, in *input) bool {
	w := a.cut.agreed.Withheld
	if w == nil || !slices.Contains(w.Topics, topic.Topic) {
		return false
	}
	if a.done == nil {
		a.done = &core.Withheld{Done: map[core.Origin][]core.Span{}}
		for _, span := range w.Done {
			at := core.Origin{Topic: span.Topic, Partition: span.Partition}
			a.done.Done[at] = append(a.done.Done[at], core.Span{From: span.From, To: span.To})
		}
	}
	return a.done.Covers(in.origin())
}
