package commit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// try writes records of one partition as one Kafka batch, in a transaction that has failed and so will never commit.
func (p *Producer) try(ctx context.Context, records []record.Record) error {
	b := p.newBatch(offsets.Partition{Topic: records[0].Topic, Number: records[0].Partition})
	b.limit = math.MaxInt
	for i := range records {
		b.add(&records[i])
	}
	b.Compress()
	return p.write(ctx, []*kafkaBatch{b})
}

// write returns nil once the brokers have acknowledged all the batches, each of which is for another partition.
func (p *Producer) write(ctx context.Context, batches []*kafkaBatch) error {
	if err := p.addPartitions(ctx, batches); err != nil {
		return err
	}
	for _, b := range batches {
		b.Seal(p.producerID, p.epoch, p.sequences.next(b.to.Partition))
	}
	return wait.While(ctx, brokers.MayRepeat, func() (err error) {
		p.sendToLeaders(ctx, batches)
		if batches, err = p.settle(batches); brokers.MayRepeat(err) {
			p.prepareRetry(ctx, err)
		}
		return err
	})
}

// addPartitions tells the coordinator where it will have to write markers, under TV1.
func (p *Producer) addPartitions(ctx context.Context, batches []*kafkaBatch) error {
	if p.tv2 {
		return nil
	}
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *kafkaBatch) bool { return p.added[b.to] })
	request := &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.id, ProducerID: p.producerID, ProducerEpoch: p.epoch}
	for topic, batches := range byTopic(batches) {
		t := kmsg.AddPartitionsToTxnRequestTopic{Topic: topic}
		for _, b := range batches {
			t.Partitions, p.added[b.to] = append(t.Partitions, b.to.Number), true // After an error nothing is committed.
		}
		request.Topics = append(request.Topics, t)
	}
	if len(request.Topics) == 0 {
		return nil
	}
	return p.ask(ctx, &p.ofTransactions, func(to *brokers.Broker) error {
		response, err := request.RequestWith(ctx, p.speaking(to, kmsg.AddPartitionsToTxn))
		if err != nil {
			return err
		}
		return additionError(response)
	})
}

// additionError prefers the partition that is to blame. The coordinator says of the others that it did not try.
func additionError(response *kmsg.AddPartitionsToTxnResponse) (failure error) {
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 && (failure == nil || errors.Is(failure, kerr.OperationNotAttempted)) {
				failure = fmt.Errorf("writing to %s/%d: %w", t.Topic, p.Partition, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	return failure
}

func byTopic(batches []*kafkaBatch) map[string][]*kafkaBatch {
	grouped := map[string][]*kafkaBatch{}
	for _, b := range batches {
		grouped[b.to.Topic] = append(grouped[b.to.Topic], b)
	}
	return grouped
}

// settle takes note of the batches that were acknowledged, and returns the others. If any of their errors forbids
// a retry, it returns that one.
func (p *Producer) settle(batches []*kafkaBatch) (left []*kafkaBatch, failure error) {
	for _, b := range batches {
		if b.err == nil {
			b.err = p.acknowledged(b)
		}
		if b.err == nil {
			continue
		}
		if left = append(left, b); failure == nil || brokers.MayRepeat(failure) && !brokers.MayRepeat(b.err) {
			if failure = b.err; !errors.As(failure, new(*WriteError)) {
				failure = fmt.Errorf("writing to %s: %w", b.to.Partition, b.err)
			}
		}
	}
	return left, failure
}

func (p *Producer) acknowledged(b *kafkaBatch) error {
	defer b.Free()
	p.sequences.advance(b.to.Partition, b.Count())
	switch {
	case b.to.Topic != p.changelog:
	case b.base < 0:
		p.written = -1
	case b.base < p.committed:
		return ErrRewound
	default:
		p.written = b.base + int64(b.Count()) - 1
	}
	return nil
}

// prepareRetry counts no retry that a healthy cluster asks for: one to a new leader, or after the last commit's markers.
func (p *Producer) prepareRetry(ctx context.Context, cause error) {
	if errors.Is(cause, kerr.ConcurrentTransactions) {
		return
	}
	if !errors.Is(cause, kerr.NotLeaderForPartition) {
		p.Retried()
	}
	p.Brokers.Relearn(ctx)
}
