package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/processor/core"
)

// resume loads the checkpoint, and checks that the inputs are still the ones that it speaks of.
func (s *session) resume(ctx context.Context, ts *topics) (err error) {
	if s.checkpoint, err = loadCheckpoint(s.store); err != nil {
		return err
	}
	agreed, journal := s.stage.agreed, ts.byName[s.stage.rules.Journal()].id
	if s.checkpoint == nil {
		s.checkpoint = &checkpoint{Journal: journal, Inputs: map[string]position{}}
	}
	c := s.checkpoint
	switch {
	case c.Generation < agreed.Generation:
		return s.applyReset(journal)
	case c.Journal != journal:
		return lostJournal(s.stage.rules.Journal())
	case c.Generation > agreed.Generation:
		return fatalf("the stage was reset after this process started: start it again")
	}
	if err := s.checkGroupOffsets(ctx); err != nil {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(s.setting.ids)) {
		if err := s.resumeInput(ctx, topic); err != nil {
			return err
		}
	}
	s.takeMarks()
	c.noteLogic(s.stage.plan.Logic)
	if c.Growth.note(s.setting.layout.Growths, time.Now()) {
		s.outdated = true // or an idle task would take the next growth for the first
	}
	s.inputs.keepsTime = s.setting.layout.KeepsTime(s.stage.rules)
	return s.checkWithholding()
}

func lostJournal(name string) error {
	return fatalf("%s was deleted or recreated, so the homes of the stored keys are unknown: start over with `eosproc reset --clear-state`", name)
}

func (s *session) resumeInput(ctx context.Context, topic string) error {
	id := s.setting.ids[topic]
	at, known := s.checkpoint.Inputs[topic]
	if known && at.ID != id {
		return fatalf("%s was deleted and recreated, so the stored offset %d means nothing there: choose where to go on with `eosproc reset`", topic, at.Next)
	}
	start, startErr := listOffset(ctx, s.producer.client, topic, s.number, logStart)
	asked := time.Now()
	end, endErr := listOffset(ctx, s.producer.client, topic, s.number, logEnd)
	mark := clock.Mark{Offset: end, Time: asked.UnixMilli(), Answered: time.Now().UnixMilli()}
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	if starts := s.stage.agreed.Starts[topic]; !known && int(s.number) < len(starts) {
		if at.Next = starts[s.number]; at.Next == logStart {
			at.Next = start
		}
	}
	if at.Next < start {
		return fatalf("offsets %d to %d of %s/%d were deleted, by retention or by hand, before the stage read them. "+
			"Send those records again if you can, then accept the loss with `eosproc reset`, and raise the topic's retention", at.Next, start-1, topic, s.number)
	}
	if at.Next > end {
		return fatalf("%s/%d ends at offset %d, but the stage has read it to %d: Kafka has lost records, as an unclean leader election does. "+
			"Choose where to go on with `eosproc reset`", topic, s.number, end, at.Next)
	}
	s.checkpoint.Inputs[topic] = position{ID: id, Next: at.Next}
	in := &input{topic: topic, id: id, partition: s.number, next: at.Next, end: end, isInbox: topic == s.stage.rules.Inbox()}
	if s.inputs.add(in); !in.isInbox {
		in.times = clock.Resume(at.Mark, at.Reached)
		// Without this mark, the timestamps of the first live records would pass for history.
		s.tell(&notice{marks: []topicMark{{topic, mark}}})
	}
	return nil
}

func isOutOfRange(err error) bool { return errors.Is(err, kerr.OffsetOutOfRange) }

// checkGroupOffsets stops rather than ignore someone who moved the group's offsets, and expects an effect.
func (s *session) checkGroupOffsets(ctx context.Context) error {
	group := s.stage.rules.ID
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	for topic := range s.setting.ids {
		if topic != s.stage.rules.Inbox() {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: []int32{s.number}})
		}
	}
	response, err := request.RequestWith(ctx, s.stage.engine.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("reading the group's offsets: %w", err)
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			at, known := s.checkpoint.Inputs[t.Topic]
			switch {
			case markedGeneration(p.Metadata) > s.stage.agreed.Generation:
				return fatalf("the stage was reset after this process started: start it again. If this repeats, the reset did not finish: run `eosproc reset` again")
			case p.ErrorCode != 0 || p.Offset < 0 || known && (at.Next == p.Offset || at.ID != s.setting.ids[t.Topic]):
			case known:
				return fatalf("someone moved the offset of the group %s on %s/%d to %d, but the stage's checkpoint is at %d, and its state belongs there. "+
					"To reprocess or skip records, use `eosproc reset`; to go on as before, move the offset back or delete it", group, t.Topic, s.number, p.Offset, at.Next)
			case s.checkpoint.Transactions == 0 && s.stage.plan.Start.Group != group:
				return fatalf("the group %s has read %s/%d to offset %d, but the stage has no checkpoint. "+
					"To start afresh, delete the group; to go on from its offsets with no state, use `eosproc reset`", group, t.Topic, s.number, p.Offset)
			}
		}
	}
	return nil
}

// applyReset moves the checkpoint to the journal's generation, and ends the session, so that the next
// one's store keeps no index for the scans of this one.
func (s *session) applyReset(journal TopicID) error {
	c, agreed := s.checkpoint, s.stage.agreed
	if c.Generation < agreed.Cleared {
		if err := s.clearState(); err != nil {
			return err
		}
		c.Totals, c.Logic = c.Totals.Cleared(), ""
		c.Clock, c.Owes = 0, 0
	}
	c.Growth.Settles = 0
	c.Generation, c.Journal, c.Inputs = agreed.Generation, journal, map[string]position{}
	s.log.Info("task was reset", "generation", agreed.Generation)
	return cmp.Or(s.commitNow(), errAgain)
}

// clearState deletes the processor's entries, in as many transactions as that takes. The checkpoint keeps
// its old generation meanwhile, so a crash only means carrying on.
func (s *session) clearState() error {
	for _, space := range []byte(core.Spaces) {
		for from := []byte{space}; ; {
			var keys [][]byte
			size := 0
			s.store.Scan(from, core.SpaceEnd(space), func(key, _ []byte) bool {
				keys, size = append(keys, slices.Clone(key)), size+len(key)+256
				return size < s.stage.engine.memory.smallBatch()
			})
			if len(keys) == 0 {
				break
			}
			for _, key := range keys {
				s.store.Delete(key)
			}
			from = keys[len(keys)-1]
			if err := cmp.Or(s.stopping.Err(), s.commitNow()); err != nil {
				return err
			}
		}
	}
	return s.store.Err()
}
