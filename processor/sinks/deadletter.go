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

// SendLetter writes a failed event to the dead-letter topic. The key is nil if it has none. An event that is too large
// for the topic is left out, so that a dead letter itself can never fail.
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
	if e.Kind == stored.Oversize || !out.Fits(topic.MaxBytes) {
		out.Key, out.Value, out.Headers = nil, nil, ours
	}
	w.batch.Outbox.Add(&out)
}
