package commit

import (
	"cmp"
	"context"
	"iter"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/brokers"
)

const (
	// usualBatch is the size of a Kafka batch, unless one record needs more. A reader must hold a whole batch.
	usualBatch = 1_000_000
	// windowBytes bounds a window. To encode a whole transaction first would take its memory twice.
	windowBytes = 2 << 20
)

// kafkaBatch is a Kafka batch on its way to a partition.
type kafkaBatch struct {
	kafka.Batch
	to    brokers.Partition
	limit int
	// marks holds each record's Offset, which Kafka is not sent.
	marks []int64
	// base is the offset that the broker gave the first record, and err is why it has not taken the batch yet.
	base int64
	err  error
}

func (p *Producer) newBatch(to offsets.Partition) *kafkaBatch {
	topic := p.Topics.Topics[to.Topic]
	limit := min(topic.MaxRecordBytes(), usualBatch, cmp.Or(p.BatchBytes[to.Topic], usualBatch))
	return &kafkaBatch{to: brokers.Partition{Partition: to, ID: topic.ID}, limit: limit}
}

func (b *kafkaBatch) add(r *record.Record) bool {
	if !b.Add(r, b.limit) {
		return false
	}
	b.marks = append(b.marks, r.Offset)
	return true
}

// window is the Kafka batches that are sent together. It has at most one for each partition.
type window struct {
	batches     []*kafkaBatch
	byPartition map[offsets.Partition]*kafkaBatch
	// last spares most records the map.
	last  *kafkaBatch
	bytes int
}

// add reports false if the record has to go in the next window. An empty one takes any record.
func (w *window) add(p *Producer, r *record.Record) bool {
	if w.bytes >= windowBytes {
		return false
	}
	if to := (offsets.Partition{Topic: r.Topic, Number: r.Partition}); w.last == nil || w.last.to.Partition != to {
		if w.last = w.byPartition[to]; w.last == nil {
			w.last = p.newBatch(to)
			w.batches, w.byPartition[to] = append(w.batches, w.last), w.last
		}
	}
	before := w.last.Size()
	added := w.last.add(r)
	w.bytes += w.last.Size() - before
	return added
}

// windows encodes the records, and yields each window's batches once they are compressed.
func (p *Producer) windows(records iter.Seq[*record.Record]) iter.Seq[[]*kafkaBatch] {
	return func(yield func([]*kafkaBatch) bool) {
		w := window{byPartition: map[offsets.Partition]*kafkaBatch{}}
		for r := range records {
			for !w.add(p, r) {
				if !yield(w.take()) {
					return
				}
			}
		}
		yield(w.take())
	}
}

func (w *window) take() []*kafkaBatch {
	batches := w.batches
	for _, b := range batches {
		b.Compress()
	}
	clear(w.byPartition)
	w.batches, w.last, w.bytes = nil, nil, 0
	return batches
}

// writeAll returns once the brokers have acknowledged every record. It encodes a window while the one before is
// on its way, and sends it only when all of that one has been acknowledged. So a partition never has two batches
// under way, and no retry can change the order. open is called before each window is sent.
func (p *Producer) writeAll(records iter.Seq[*record.Record], open func(partitions int) (context.Context, error)) error {
	written := make(chan error, 1)
	written <- nil
	for batches := range p.windows(records) {
		if err := <-written; err != nil {
			return err
		}
		ctx, err := open(len(batches))
		if err != nil {
			return err
		}
		go func() { written <- p.write(ctx, batches) }()
	}
	return <-written
}
