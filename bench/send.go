package bench

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
)

// sender writes an input's next events.
type sender struct {
	input  *Input
	client *kgo.Client
	// ctx ends at the first failed write, which is then its cause.
	ctx  context.Context
	done func(*kgo.Record, error)
}

func (h *Harness) newSender(ctx context.Context, input *Input, linger time.Duration, more ...kgo.Opt) (*sender, error) {
	client, err := kgo.NewClient(append(h.clientOptions(
		kgo.DefaultProduceTopic(input.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kafka.Snappy(),
		kgo.ProducerLinger(linger),
		kgo.MaxBufferedRecords(128<<20/(input.Load.Size+200)),
		kgo.RecordDeliveryTimeout(patience),
	), more...)...)
	ctx, fail := context.WithCancelCause(ctx)
	return &sender{input: input, client: client, ctx: ctx, done: func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("write the load to %q: %w", input.topic, err))
		}
	}}, err
}

// send hands the next n events to the client, stamped with the time at which they were due.
func (s *sender) send(n int64, due time.Time) {
	records := make([]kgo.Record, n)
	for i := range records {
		position := s.input.sent()
		event, _ := s.input.generator.Next()
		r := &records[i]
		r.Key, r.Partition = s.input.Load.place(position, event)
		r.Value, r.Timestamp = event.Value, due
		if s.input.onSend != nil {
			s.input.onSend(event.Key)
		}
		s.client.Produce(s.ctx, r, s.done)
	}
}

func (s *sender) flush() error {
	_ = s.client.Flush(s.ctx) // It fails only when ctx ends.
	return context.Cause(s.ctx)
}

// send writes the input's next n events as fast as it can.
func (h *Harness) send(ctx context.Context, input *Input, n int64) error {
	if input.Load.Inflated > 0 {
		return h.sendPacked(ctx, input, n)
	}
	s, err := h.newSender(ctx, input, 200*time.Millisecond)
	if err != nil {
		return err
	}
	defer s.client.Close()
	const chunk = 1024
	for done := int64(0); done < n && s.ctx.Err() == nil; done += chunk {
		s.send(min(chunk, n-done), time.Now())
		h.report("loading", done+chunk, n)
	}
	return s.flush()
}

// sendPacked is send for a load of large compressed batches. Batches leave only when flushed, as they would
// otherwise go out half full.
func (h *Harness) sendPacked(ctx context.Context, input *Input, n int64) error {
	load, largest := input.Load, &largestBatch{}
	// One flush gives every partition a full batch, although the keys are not spread quite evenly.
	chunk := int64(load.Inflated/load.Size) * int64(load.Partitions) * 11 / 10
	codecs := map[string]kgo.CompressionCodec{"gzip": kgo.GzipCompression(), "lz4": kgo.Lz4Compression(), "snappy": kgo.SnappyCompression()}
	compressor, err := kgo.DefaultCompressor(cmp.Or(codecs[load.Codec], kgo.ZstdCompression()))
	if err != nil {
		return err
	}
	s, err := h.newSender(ctx, input, 0, kgo.ManualFlushing(), kgo.MaxBufferedRecords(int(chunk)), kgo.WithHooks(largest),
		kgo.WithCompressor(compressor), kgo.ProducerBatchMaxBytes(int32(load.Inflated)))
	if err != nil {
		return err
	}
	defer s.client.Close()
	for done := int64(0); done < n && err == nil; done += chunk {
		s.send(min(chunk, n-done), time.Now())
		err = s.flush()
	}
	if err == nil && largest.Load() < int64(load.Inflated*9/10-load.Size) {
		err = fmt.Errorf("the load's largest batch inflates to only %d of %d bytes; give it more events", largest.Load(), load.Inflated)
	}
	return err
}

// largestBatch is the most bytes that a batch had before it was compressed.
type largestBatch struct{ atomic.Int64 }

func (l *largestBatch) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	if batch.CompressionType != uint8(kgo.CodecNone) {
		l.Store(max(l.Load(), int64(batch.UncompressedBytes)))
	}
}
