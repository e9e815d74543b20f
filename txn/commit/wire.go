package commit

import (
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// A Producer makes Kafka's transactional requests itself. A general client recovers from two things that this
// design must not recover from:
//
//   - A request with no reply may still arrive. Under TV1 a late EndTxn would end the next transaction halfway
//     (KAFKA-17754). So a request is repeated only if the broker has answered it, or if none of it was sent.
//     Otherwise the Producer fails, and the next one's fencing makes the late request harmless.
//   - A second InitProducerId would take a new epoch without reading the changelog after it. Only NewProducer sends one.
//
// The two protocols differ like this (KIP-890):
//
//	                                   TV1                     TV2
//	a partition joins a transaction    by AddPartitionsToTxn   by its first write
//	the group's offsets join it        by AddOffsetsToTxn      by TxnOffsetCommit
//	the epoch and the sequences        last for the Producer   start anew with each commit

// lastOfTV1 has the last version of each request that a broker takes for TV1. A later one would make it expect TV2.
// The later versions of AddPartitionsToTxn are for brokers only.
var lastOfTV1 = map[kmsg.Key]int16{kmsg.AddPartitionsToTxn: 3, kmsg.Produce: 11, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4}

// speaking returns the broker as one that is sent a request in the Producer's protocol.
func (p *Producer) speaking(to *brokers.Broker, request kmsg.Key) kmsg.Requestor {
	if p.tv2 {
		return to
	}
	return to.UpTo(lastOfTV1[request])
}

// end commits the open transaction.
func (p *Producer) end(ctx context.Context) error {
	request := &kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.producerID, ProducerEpoch: p.epoch, Commit: true}
	return p.ask(ctx, &p.ofTransactions, func(to *brokers.Broker) error {
		response, err := request.RequestWith(ctx, p.speaking(to, kmsg.EndTxn))
		if err != nil {
			return err
		}
		if err = kerr.ErrorForCode(response.ErrorCode); err == nil && response.Version > lastOfTV1[kmsg.EndTxn] && response.ProducerID >= 0 {
			p.producerID, p.epoch = response.ProducerID, response.ProducerEpoch
			clear(p.sequences)
		}
		return err
	})
}

// These are Kafka's kinds of coordinator.
const groupCoordinator, transactionCoordinator = 0, 1

// coordinator is the broker in charge of a group or a transactional id.
type coordinator struct {
	kind int8
	key  string
	// broker is nil until it has been found, and again after it has failed.
	broker *brokers.Broker
}

// ask sends a request to a coordinator for as long as that is safe and may yet succeed.
func (p *Producer) ask(ctx context.Context, c *coordinator, send func(to *brokers.Broker) error) error {
	return wait.While(ctx, brokers.MayRepeat, func() (err error) {
		if c.broker == nil {
			if c.broker, err = p.find(ctx, c); err != nil {
				return err
			}
		}
		if err = send(c.broker); err != nil && !errors.Is(err, kerr.ConcurrentTransactions) {
			c.broker = nil
		}
		return err
	})
}

func (p *Producer) find(ctx context.Context, c *coordinator) (*brokers.Broker, error) {
	request := &kmsg.FindCoordinatorRequest{CoordinatorType: c.kind, CoordinatorKey: c.key}
	response, err := request.RequestWith(ctx, p.Stage.Client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	return p.Brokers.At(kafka.Address(response.Host, response.Port)), nil
}

// sequences holds the number of the next record, by topic and partition. With it a broker knows a batch that is
// sent again. Under TV1 it is all that a task keeps of other tasks' partitions: four bytes for each.
type sequences map[string][]int32

func (s sequences) next(p offsets.Partition) int32 {
	if numbers := s[p.Topic]; int(p.Number) < len(numbers) {
		return numbers[p.Number]
	}
	return 0
}

// advance wraps round to zero, as Kafka does.
func (s sequences) advance(p offsets.Partition, records int32) {
	if missing := int(p.Number) + 1 - len(s[p.Topic]); missing > 0 {
		s[p.Topic] = append(s[p.Topic], make([]int32, missing)...)
	}
	s[p.Topic][p.Number] = (s.next(p) + records) & math.MaxInt32
}
