package sinks

import (
	"slices"

	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/stored"
)

// DeadLetter is a stage's `dead_letter`.
type DeadLetter struct {
	Topic string
	// Continue lets a key go on with its next record, instead of parking it.
	Continue bool
	// SpringHeaders adds Spring Kafka's kafka_dlt-* headers.
	SpringHeaders bool
}

// SendLetter writes a failed event to the dead-letter topic. The key is nil if it has none. A dead letter itself can never
// fail. If the topic does not accept the event, the letter is bare: it has only eosproc's headers. If it does not accept
// that either, nothing is written. The open letter in the store has the record in any case.
func (w *Writer) SendLetter(to *DeadLetter, about *stored.LetterHeaders, key []byte, e *stored.Event, turnAt int64) {
	topic, ours := w.Topics[to.Topic], about.Ours()
	if to.SpringHeaders {
		ours = append(ours, about.Springs(w.StageID)...)
	}
	if slices.Contains(w.Feeds, to.Topic) {
		ours = stored.WithArrived(ours, w.StageID, e, turnAt)
	}
	out := record.Record{
		Topic: to.Topic, Partition: about.ID.Task % topic.Partitions, Timestamp: w.batch.Now,
		Key: e.Key, Value: e.WireValue(), Headers: slices.Concat(e.Headers, ours),
	}
	if key != nil {
		out.Partition = partition.Murmur2.Of(key, topic.Partitions)
	}
	out.Offset = markOf(&e.Record)
	if e.Kind == stored.Oversize || !topic.acceptsLetter(&out, about.ID) {
		out.Key, out.Value, out.Headers, out.Offset = nil, nil, ours, out.Offset+1
		if !topic.acceptsLetter(&out, about.ID) {
			return
		}
	}
	w.batch.Outbox.Add(&out)
}

// acceptsLetter gives a letter its id as its key, if it has none and the topic needs one.
func (t *Topic) acceptsLetter(out *record.Record, id stored.LetterID) bool {
	if out.Key == nil && t.NeedsKey || t.Lessons.lacksKey(out) {
		out.Key = []byte(id.String())
	}
	return t.Lessons.takeDenial(out.Offset) == nil && out.Fits(t.MaxBytes) && !t.Lessons.tooLarge(out)
}
