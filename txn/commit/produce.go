package commit

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/limits"
)

// WriteError is a broker's denial of one Kafka batch, which to send again would not change. The broker has written
// none of its records.
type WriteError struct {
	Topic     string
	Partition int32
	// Err is one of kerr's.
	Err error
	// Message is the broker's own text, which may quote a record.
	Message string
	// Records are those of the batch, as they were given. Culprits are the places of those that the broker named.
	Records  []record.Record
	Culprits []int
}

func (e *WriteError) Error() string {
	return fmt.Sprintf("writing to %s/%d: %v", e.Topic, e.Partition, e.Err)
}

func (e *WriteError) Unwrap() error { return e.Err }

// sendToLeaders makes one request of each leader, all at once, and leaves the outcomes in the batches.
func (p *Producer) sendToLeaders(ctx context.Context, batches []*kafkaBatch) {
	byLeader, ids := map[*brokers.Broker][]*kafkaBatch{}, map[string]offsets.TopicID{}
	for _, b := range batches {
		leader, err := p.Brokers.Leader(b.to)
		if b.err = err; err == nil {
			byLeader[leader.Broker], ids[b.to.Topic] = append(byLeader[leader.Broker], b), leader.Of.ID
		}
	}
	var sending sync.WaitGroup
	others := len(byLeader)
	for leader, batches := range byLeader {
		if others--; others > 0 {
			sending.Go(func() { p.send(ctx, leader, batches, ids) })
		} else {
			p.send(ctx, leader, batches, ids)
		}
	}
	sending.Wait()
}

// send counts a batch that the response leaves out as one with no reply.
func (p *Producer) send(ctx context.Context, leader *brokers.Broker, batches []*kafkaBatch, ids map[string]offsets.TopicID) {
	const allReplicas = -1
	request := &kmsg.ProduceRequest{TransactionID: &p.id, Acks: allReplicas, TimeoutMillis: int32(limits.TransactionTimeout.Milliseconds())}
	to, grouped := p.speaking(leader, kmsg.Produce), byTopic(batches)
	for topic, batches := range grouped {
		t := kmsg.ProduceRequestTopic{Topic: topic, TopicID: ids[topic]}
		for _, b := range batches {
			t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: b.to.Number, Records: b.Bytes()})
		}
		if request.Topics = append(request.Topics, t); p.tv2 && ids[topic] == (offsets.TopicID{}) {
			to = leader.UpTo(brokers.LastByName)
		}
	}
	response, err := request.RequestWith(ctx, to)
	answers := answersIn(response, ids)
	for _, b := range batches {
		if answer := answers[b.to.Partition]; answer != nil {
			b.base, b.err = answer.BaseOffset, b.errorIn(answer)
		} else {
			b.err = cmp.Or(err, brokers.ErrNoReply)
		}
	}
}

// answersIn takes a response that may be nil, and may name its topics only by their ids.
func answersIn(response *kmsg.ProduceResponse, ids map[string]offsets.TopicID) map[offsets.Partition]*kmsg.ProduceResponseTopicPartition {
	if response == nil {
		return nil
	}
	answers := map[offsets.Partition]*kmsg.ProduceResponseTopicPartition{}
	for _, t := range response.Topics {
		for name, id := range ids {
			if t.Topic == "" && id == t.TopicID {
				t.Topic = name
			}
		}
		for i, p := range t.Partitions {
			answers[offsets.Partition{Topic: t.Topic, Number: p.Partition}] = &t.Partitions[i]
		}
	}
	return answers
}

func (b *kafkaBatch) errorIn(answer *kmsg.ProduceResponseTopicPartition) error {
	err := kerr.ErrorForCode(answer.ErrorCode)
	if err == nil || brokers.MayRepeat(err) {
		return err
	}
	denial := &WriteError{Topic: b.to.Topic, Partition: b.to.Number, Err: err, Message: *cmp.Or(answer.ErrorMessage, new("")), Records: b.Records()}
	for i := range denial.Records {
		r := &denial.Records[i]
		r.Topic, r.Partition, r.Offset = b.to.Topic, b.to.Number, b.marks[i]
	}
	for _, named := range answer.ErrorRecords {
		if at := int(named.RelativeOffset); at >= 0 && at < len(denial.Records) {
			denial.Culprits = append(denial.Culprits, at)
		}
	}
	return denial
}
