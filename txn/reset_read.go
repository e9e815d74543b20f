package txn

import (
	"cmp"
	"slices"

	"github.com/eosproc/eosproc/processor/core"
)

// readSpan is a stretch of a source partition whose records the kept state accounts for. To is excluded.
// It is no single position, since a stage may have begun in mid-topic, or been moved past records.
type readSpan struct {
	Topic     string  `json:"topic"`
	ID        TopicID `json:"id"` // a recreated topic reuses its offsets
	Partition int32   `json:"partition"`
	From      int64   `json:"from"`
	To        int64   `json:"to"`
}

// readSoFar is what the state accounts for after the reset.
func (p *resetPlanner) readSoFar() []readSpan {
	if p.ClearState || p.lostStrays() {
		return nil
	}
	return p.readSinceClear()
}

// readSinceClear adds what the tasks have read since the last reset to what they had read before it.
func (p *resetPlanner) readSinceClear() (read []readSpan) {
	for _, source := range p.plan.Sources {
		log := p.logs[source]
		for task := range int32(len(log.Ends)) {
			from, _ := p.earlier.Next(nil, source, log, task)
			to, recreated := p.earlier.Next(p.checkpoints[task], source, log, task)
			if !recreated {
				spans := append(p.earlier.readOf(source, log.ID, task), readSpan{source, log.ID, task, from, to})
				read = append(read, unite(spans, log.Ends[task])...)
			}
		}
	}
	return read
}

// lostStrays reports that records may have been read, yet never have reached their homes.
func (p *resetPlanner) lostStrays() bool {
	inbox := p.rules.Inbox()
	log, exists := p.logs[inbox]
	for task := range int32(len(log.Ends)) {
		if m := p.stay(inbox, task); m.Recreated || m.To != m.From {
			return true
		}
	}
	return !exists && len(p.checkpoints) > 0
}

// unite joins the spans of one partition where they touch, and cuts them off at the log's end.
func unite(spans []readSpan, end int64) (united []readSpan) {
	slices.SortFunc(spans, func(a, b readSpan) int { return cmp.Compare(a.From, b.From) })
	for _, span := range spans {
		span.To = min(span.To, end)
		switch last := len(united) - 1; {
		case span.From >= span.To:
		case last >= 0 && span.From <= united[last].To:
			united[last].To = max(united[last].To, span.To)
		default:
			united = append(united, span)
		}
	}
	return united
}

func (a *agreement) readOf(topic string, id TopicID, partition int32) []readSpan {
	return inPartition(a.Read, topic, id, partition)
}

func inPartition(all []readSpan, topic string, id TopicID, partition int32) (spans []readSpan) {
	for _, span := range all {
		if span.Partition == partition && span.Topic == topic && span.ID == id {
			spans = append(spans, span)
		}
	}
	return spans
}

// rereadBy returns the offsets of a source that a task had read before the last reset.
func (a *agreement) rereadBy(task int32, source string, id TopicID) []core.Span {
	return spansOf(a.Read, task, source, id)
}

func spansOf(all []readSpan, task int32, source string, id TopicID) (spans []core.Span) {
	for _, span := range inPartition(all, source, id, task) {
		spans = append(spans, core.Span{Topic: source, From: span.From, To: span.To})
	}
	return spans
}
