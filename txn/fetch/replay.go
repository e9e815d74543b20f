package fetch

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/pacing"
)

// Replayer reads ranges as kafka.Replay does, but over a stage's connections and within the pool for fetches.
type Replayer struct {
	Brokers *brokers.Set
	Memory  *pacing.Memory
}

// Replay calls each for the records and markers in r, whose From may be kafka.LogStart. It fetches the next piece
// meanwhile. each must not keep the record.
func (p Replayer) Replay(ctx context.Context, r offsets.Range, each func(*kgo.Record) error) (err error) {
	partition := brokers.Partition{Partition: offsets.Partition{Topic: r.Topic, Number: r.Partition}, ID: r.ID}
	if r.From == kafka.LogStart {
		if r.From, err = p.Brokers.ListOffset(ctx, partition, kafka.LogStart); err != nil {
			return err
		}
	}
	c := newCursor(p.Brokers, partition, r.From, p.Memory)
	c.behind = true
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pieces := make(chan piece)
	var readErr error
	go func() {
		defer close(pieces)
		readErr = c.send(ctx, r.To, pieces)
	}()
	for next := range pieces {
		if err == nil {
			err = next.each(r.To, each)
		}
		if next.of.release(); err != nil {
			cancel()
		}
	}
	if err != nil {
		return err
	}
	return readErr
}

// send sends pieces until one has reached the offset to.
func (c *cursor) send(ctx context.Context, to int64, pieces chan<- piece) error {
	defer c.closeResponse()
	for c.read < to {
		p, err := c.next(ctx)
		if err != nil {
			return err
		}
		pieces <- p
	}
	return nil
}

func (p piece) each(to int64, each func(*kgo.Record) error) error {
	for _, r := range p.records {
		if r.Offset >= to {
			break
		}
		if err := each(r); err != nil {
			return err
		}
		r.Recycle()
	}
	return nil
}
