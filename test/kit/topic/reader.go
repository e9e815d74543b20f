// Package topic reads Kafka as any outside client would: a topic's committed records (reader.go), and
// the offsets of topics and groups (offsets.go). It shares no code with the engine's own reader, so that
// a fault in that one cannot hide from the tests.
package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrSilent marks the error of a read that got no record for as long as the reader's patience.
var ErrSilent = errors.New("nothing more came")

// Reader reads one topic from its start with read_committed. Each read goes on where the last one
// stopped. It connects at the first read, so until then it costs the brokers nothing. It is not safe
// for concurrent use.
type Reader struct {
	Topic string
	// Client has the options that connect to the cluster.
	Client []kgo.Opt
	// Patience is the longest silence that ReadCount and ReadTo put up with.
	Patience time.Duration
	// OnRecord gets each committed record, in order within its partition.
	OnRecord func(*kgo.Record)
	// OnMarker, if set, gets each transaction marker, in its place among the records.
	OnMarker func(*kgo.Record)

	client *kgo.Client
	// next has, by partition, the offset after the last record or marker that was read.
	next      map[int32]int64
	count     int64
	fetchedAt time.Time
}

// Close ends the reader's connections.
func (r *Reader) Close() {
	if r.client != nil {
		r.client.Close()
	}
}

// Count is the number of committed records that were read so far.
func (r *Reader) Count() int64 { return r.count }

// FetchedAt is the moment at which the record that OnRecord has in hand arrived.
func (r *Reader) FetchedAt() time.Time { return r.fetchedAt }

// ReadCount reads until at least so many committed records were read in all.
func (r *Reader) ReadCount(ctx context.Context, count int64) error {
	if err := r.readWhile(ctx, func() bool { return r.count < count }); err != nil {
		return fmt.Errorf("%w; it has %d of %d records", err, r.count, count)
	}
	return nil
}

// ReadTo reads each partition at least up to its offset in ends.
func (r *Reader) ReadTo(ctx context.Context, ends Offsets) error {
	for partition, end := range ends {
		if err := r.readWhile(ctx, func() bool { return r.next[int32(partition)] < end }); err != nil {
			return fmt.Errorf("%w; partition %d is read up to offset %d of %d", err, partition, r.next[int32(partition)], end)
		}
	}
	return nil
}

// Follow reads until ctx ends, which is no error.
func (r *Reader) Follow(ctx context.Context) error {
	for {
		if err := r.poll(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (r *Reader) readWhile(ctx context.Context, wanted func() bool) error {
	for wanted() {
		pollCtx, cancel := context.WithTimeout(ctx, r.Patience)
		err := r.poll(pollCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return fmt.Errorf("read topic %q: %w for %v", r.Topic, ErrSilent, r.Patience)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// poll hands on the next records, waiting until there are some.
func (r *Reader) poll(ctx context.Context) error {
	if r.client == nil {
		if err := r.connect(); err != nil {
			return err
		}
	}
	fetches := r.client.PollFetches(ctx)
	r.fetchedAt = time.Now()
	for record := range fetches.RecordsAll() {
		r.next[record.Partition] = record.Offset + 1
		if !record.Attrs.IsControl() {
			r.count++
			r.OnRecord(record)
		} else if r.OnMarker != nil {
			r.OnMarker(record)
		}
	}
	if err := fetches.Err(); err != nil {
		return fmt.Errorf("read topic %q: %w", r.Topic, err)
	}
	return nil
}

func (r *Reader) connect() (err error) {
	r.next = map[int32]int64{}
	r.client, err = kgo.NewClient(slices.Concat(r.Client, []kgo.Opt{
		kgo.ConsumeTopics(r.Topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A log often ends in a marker, and without it the reader could not tell that it is at the end.
		kgo.KeepControlRecords(),
		// Small fetches stay in the CPU's cache.
		kgo.FetchMaxBytes(4 << 20),
	})...)
	return err
}
