package commit

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/checkpoint"
)

// commitOffsets adds the group's offsets to the open transaction.
func (p *Producer) commitOffsets(ctx context.Context, offsets []checkpoint.GroupOffset) error {
	if len(offsets) == 0 {
		return nil
	}
	if !p.tv2 {
		add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: p.producerID, ProducerEpoch: p.epoch, Group: p.group}
		if err := p.ask(ctx, &p.ofTransactions, func(to *brokers.Broker) error { return addOffsets(ctx, to, add) }); err != nil {
			return err
		}
	}
	// Generation -1 skips the group's check, which would fail a task that stayed through a rebalance.
	request := &kmsg.TxnOffsetCommitRequest{TransactionalID: p.id, ProducerID: p.producerID, ProducerEpoch: p.epoch, Group: p.group, Generation: -1}
	for _, o := range offsets {
		request.Topics = append(request.Topics, p.requestTopic(o))
	}
	return p.ask(ctx, &p.ofOurOffsets, func(to *brokers.Broker) error { return sendOffsets(ctx, p.namingTopics(to, offsets), request) })
}

// namingTopics keeps to the last version that names its topics, if an id is unknown.
func (p *Producer) namingTopics(to *brokers.Broker, offsets []checkpoint.GroupOffset) kmsg.Requestor {
	const lastByName = 5
	if p.tv2 && slices.ContainsFunc(offsets, func(o checkpoint.GroupOffset) bool { return o.ID == [16]byte{} }) {
		return to.UpTo(lastByName)
	}
	return p.speaking(to, kmsg.TxnOffsetCommit)
}

func (p *Producer) requestTopic(o checkpoint.GroupOffset) kmsg.TxnOffsetCommitRequestTopic {
	offset := kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p.Task, Offset: o.Next, LeaderEpoch: -1}
	if o.Progress != nil {
		offset.Metadata = new(o.Progress.String())
	}
	return kmsg.TxnOffsetCommitRequestTopic{Topic: o.Topic, TopicID: o.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}
}

func addOffsets(ctx context.Context, to kmsg.Requestor, request *kmsg.AddOffsetsToTxnRequest) error {
	response, err := request.RequestWith(ctx, to)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func sendOffsets(ctx context.Context, to kmsg.Requestor, request *kmsg.TxnOffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, to)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, partition := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}
