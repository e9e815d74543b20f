package txn

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/core"
)

// withholding keeps a reset from feeding a stage the same outputs twice: records that had their turn
// before it write nothing more to the topics that the topology's own stages read. What they wrote the
// first time stays there, in its place among the other records.
//
// The other way is to mark outputs, pass over the old ones and write them anew. But then a ledger's
// credits come after all that was once paid from them, and those payments are declined. It would also
// need the later stages stopped and reset, and would repeat their calls under new idempotency keys.
type withholding struct {
	Topics []string   `json:"topics"`
	Done   []readSpan `json:"done"`
	Logic  string     `json:"logic"` // of the topology that the reset was planned with
}

// mostUnfinished bounds the records that a withholding leaves out, as it must fit in a journal record.
const mostUnfinished = 10_000

// layout returns w for a task, which may be the home of records from any partition.
func (w *withholding) layout(ts *topics) core.Withheld {
	if w == nil {
		return core.Withheld{}
	}
	done := map[core.Origin][]core.Span{}
	for _, span := range w.Done {
		if partition := (core.Origin{Topic: span.Topic, Partition: span.Partition}); span.ID == ts.byName[span.Topic].id {
			done[partition] = append(done[partition], core.Span{Topic: span.Topic, From: span.From, To: span.To})
		}
	}
	return core.Withheld{Topics: w.Topics, Done: done}
}

// checkWithholding refuses a topology that was edited after the reset, whose operator chose to keep outputs
// that the edited stage may not have written.
func (s *session) checkWithholding() error {
	w := s.stage.agreed.Withheld
	if w == nil || w.Logic == s.stage.plan.Logic {
		return nil
	}
	for _, in := range s.inputs.all {
		if slices.ContainsFunc(inPartition(w.Done, in.topic, in.id, s.number), func(done readSpan) bool { return in.next < done.To }) {
			return fatalf("the stage was edited while it reads records again after a reset, and their first outputs stand in %s. "+
				"Undo the edit until it has caught up, or repeat the reset with the edited topology", listed(w.Topics))
		}
	}
	return nil
}

// editedLogic is a checkpoint's Logic once more than one version of the stage has written outputs.
const editedLogic = "edited"

func (c *checkpoint) noteLogic(logic string) {
	if c.Logic = cmp.Or(c.Logic, logic); c.Logic != logic {
		c.Logic = editedLogic
	}
}

// past is what a stage's records have done before a reset.
type past struct {
	done []readSpan // those that had their turn, in this or any earlier generation
	// unfinished were read, but are held, on their way home or dead-lettered. They are only looked for if
	// a stage reads this one's outputs. unlisted is set if some of them could not be left out of done.
	unfinished []core.Origin
	unlisted   bool
}

func (p *resetPlanner) surveyPast(ctx context.Context) (was past, err error) {
	read := p.readSinceClear()
	if len(p.plan.FedTopics) > 0 && len(read) > 0 {
		if was.unfinished, was.unlisted, err = p.unfinished(ctx); err != nil {
			return was, err
		}
	}
	if len(was.unfinished) > mostUnfinished {
		was.unfinished, was.unlisted = was.unfinished[:mostUnfinished], true
	}
	if !p.ClearState && p.lostStrays() && !p.rules.InArrivalOrder() {
		read = nil // they are read again to recover the strays, and the order rule drops the rest
	}
	for _, source := range p.plan.Sources {
		log := p.logs[source]
		for task := range int32(len(log.Ends)) {
			finished := without(inPartition(read, source, log.ID, task), was.unfinished)
			was.done = append(was.done, unite(append(inPartition(p.earlier.Done, source, log.ID, task), finished...), log.Ends[task])...)
		}
	}
	return was, nil
}

// without cuts records out of spans. Both are in the order of their offsets.
func without(spans []readSpan, records []core.Origin) (left []readSpan) {
	for _, span := range spans {
		for _, r := range records {
			if r.Partition == span.Partition && r.Offset >= span.From && r.Offset < span.To && r.Topic == span.Topic {
				before := span
				before.To, span.From = r.Offset, r.Offset+1
				left = append(left, before)
			}
		}
		left = append(left, span)
	}
	return left
}

// unfinished lists, by offset, the records that were read since the state was last cleared and wrote no outputs yet.
func (p *resetPlanner) unfinished(ctx context.Context) (found []core.Origin, unlisted bool, err error) {
	if found, err = p.keptRecords(ctx); err != nil {
		return nil, false, err
	}
	if err := p.eachUnreadInInbox(ctx, func(origin core.Origin, isStray bool) {
		if isStray {
			found = append(found, origin)
		}
	}); err != nil {
		return nil, false, err
	}
	skipped, unlisted, err := p.skippedRecords(ctx)
	found = append(found, skipped...)
	slices.SortFunc(found, func(a, b core.Origin) int { return cmp.Compare(a.Offset, b.Offset) })
	return found, unlisted || p.stateIsLost(), err
}

// stateIsLost reports that the checkpoints no longer tell how far the stage had read.
func (p *resetPlanner) stateIsLost() bool {
	if p.earlier.Homes == 0 {
		return len(p.checkpoints) > 0
	}
	return p.ts.byName[p.rules.Changelog()].id != p.earlier.Changelog
}

// keptRecords lists the held records and the open dead letters.
func (p *resetPlanner) keptRecords(ctx context.Context) (found []core.Origin, err error) {
	if len(p.checkpoints) == 0 {
		return nil, nil
	}
	spans, err := p.Changelog(ctx)
	if err != nil {
		return nil, err
	}
	for task, c := range p.checkpoints {
		if p.earlier.Clears(c) || c.Totals.Held+c.Totals.OpenLetters == 0 {
			continue
		}
		byEntry := map[string]core.Origin{}
		err := p.readChangelog(ctx, task, spans[task], func(_ int64, entry, value []byte) error {
			if value == nil || !core.KeepsRecord(entry) {
				delete(byEntry, string(entry))
				return nil
			}
			kept, err := core.KeptIn(entry, value)
			byEntry[string(entry)] = kept.Origin
			return err
		})
		if err != nil {
			return nil, err
		}
		found = slices.AppendSeq(found, maps.Values(byEntry))
	}
	return found, nil
}

// skippedRecords lists what operators have given up since the state was last cleared. The journal names
// the dead letters, and the dead-letter topic their records, unless it has lost them.
func (p *resetPlanner) skippedRecords(ctx context.Context) (found []core.Origin, unlisted bool, err error) {
	if p.earlier.Homes == 0 {
		return nil, false, nil
	}
	cluster, letters := p.engine.plan.Cluster, map[string]bool{}
	err = kafka.ReadCommitted(ctx, cluster, []string{p.rules.Journal()}, false, func(r *kgo.Record) error {
		var audit core.Audit
		switch reset := ResetIn(r.Key, r.Value); {
		case reset != nil && reset.ClearState:
			found = nil
			clear(letters)
		case string(r.Key) != core.AuditKey || json.Unmarshal(r.Value, &audit) != nil || !audit.Done || audit.Command.Action != core.Skip:
		case audit.Command.Letter != nil:
			letters[audit.Command.Letter.String()] = true
		case audit.Command.Retrying != nil:
			found = append(found, *audit.Command.Retrying)
		}
		return nil
	})
	if err != nil || len(letters) == 0 {
		return found, false, err
	}
	topic := p.rules.DeadLetter.Topic
	if ts, err := describeTopics(ctx, p.engine.client, []string{topic}); err != nil || len(ts.byName) == 0 {
		return found, true, err
	}
	err = kafka.ReadCommitted(ctx, cluster, []string{topic}, false, func(r *kgo.Record) error {
		about := map[string]string{}
		for _, h := range r.Headers {
			about[h.Key] = string(h.Value)
		}
		partition, partitionErr := strconv.ParseInt(about["eosproc.partition"], 10, 32)
		offset, offsetErr := strconv.ParseInt(about["eosproc.offset"], 10, 64)
		if id := about["eosproc.id"]; letters[id] && about["eosproc.stage"] == p.plan.Name && cmp.Or(partitionErr, offsetErr) == nil {
			delete(letters, id)
			found = append(found, core.Origin{Topic: about["eosproc.topic"], Partition: int32(partition), Offset: offset})
		}
		return nil
	})
	return found, len(letters) > 0, err
}
