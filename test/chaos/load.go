//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/chaos/ledger"
)

// load sends events at a steady rate. Its producer is idempotent, waits for all replicas in sync and
// never gives up, so each record is in the source exactly once or the run fails.
type load struct {
	rig          *rig
	client       *kgo.Client
	arrivals     *ledger.Arrivals
	acknowledged atomic.Int64
	atLeast      chan int // takes the number of events after which to stop
	done         chan struct{}
}

func (r *rig) startLoad(perSecond float64, tick time.Duration) (*load, error) {
	client, err := r.newClient(
		kgo.DefaultProduceTopic(source), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.StopProducerOnDataLossDetected(),
		kgo.UnknownTopicRetries(-1), kgo.MaxBufferedRecords(500_000), kgo.ProducerLinger(tick/2),
		kgo.MetadataMaxAge(3*time.Second), kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(careless)))
	if err != nil {
		return nil, err
	}
	l := &load{rig: r, client: client, arrivals: ledger.NewArrivals(r.seed), atLeast: make(chan int, 1), done: make(chan struct{})}
	go l.run(perSecond, tick)
	return l, nil
}

// careless sends 3% of the records anywhere, and hashes 7% over all the partitions there are now.
// The rest go to their homes.
func careless(topic string) func(*kgo.Record, int) int {
	murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(r *kgo.Record, partitions int) int {
		switch luck := rand.IntN(100); {
		case luck < 3:
			return rand.IntN(partitions)
		case luck < 10:
			return murmur2.Partition(r, partitions)
		}
		return murmur2.Partition(r, homes)
	}
}

func (l *load) run(perSecond float64, tick time.Duration) {
	defer close(l.done)
	start, send, last := time.Now(), l.send, -1
	for ; l.rig.ctx.Err() == nil && (last < 0 || l.arrivals.Events < last); l.rig.sleep(tick) {
		for due := int(time.Since(start).Seconds() * perSecond); l.arrivals.Events < due; {
			l.arrivals.Next(send)
		}
		select {
		case last = <-l.atLeast:
		default:
		}
	}
	l.arrivals.Flush(send)
}

func (l *load) send(e ledger.Event) {
	key := e.AppendKey(make([]byte, 0, 96))
	l.client.Produce(l.rig.ctx, kgo.KeySliceRecord(key, e.AppendValue(key[len(key):])), func(_ *kgo.Record, err error) {
		if err != nil {
			l.rig.fail(fmt.Errorf("the load's producer: %w", err))
			return
		}
		l.acknowledged.Add(1)
	})
}

// finish returns once at least so many events were made, and the brokers have acknowledged all.
func (l *load) finish(events int) error {
	l.atLeast <- events
	<-l.done
	return l.rig.await("the brokers to acknowledge the load", func(context.Context) error {
		if got, sent := l.acknowledged.Load(), l.arrivals.Events+l.arrivals.Duplicates; int(got) != sent {
			return fmt.Errorf("%d of %d records", got, sent)
		}
		return nil
	})
}
