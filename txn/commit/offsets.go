package commit

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// commitOffsets adds the group's offsets to the open transaction. It makes the requests by hand, because
// franz-go offers that only to the group's own client.
func (p *Producer) commitOffsets(ctx context.Context, offsets []checkpoint.GroupOffset) error {
	if len(offsets) == 0 {
		return nil
	}
	id, epoch, err := p.client.ProducerID(ctx) // Under TV2 each commit changes them.
	if err != nil {
		return err
	}
	if !p.tv2 {
		add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: id, ProducerEpoch: epoch, Group: p.group}
		if err := wait.WhileRetriable(ctx, func() error { return p.addOffsets(ctx, add) }); err != nil {
			return err
		}
	}
	// Generation -1 skips the group's check, which would fail a task that stayed through a rebalance.
	request := &kmsg.TxnOffsetCommitRequest{TransactionalID: p.id, ProducerID: id, ProducerEpoch: epoch, Group: p.group, Generation: -1}
	for _, o := range offsets {
		request.Topics = append(request.Topics, p.requestTopic(o))
	}
	return wait.WhileRetriable(ctx, func() error { return p.sendOffsets(ctx, request) })
}

func (p *Producer) requestTopic(o checkpoint.GroupOffset) kmsg.TxnOffsetCommitRequestTopic {
	offset := kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p.task, Offset: o.Next, LeaderEpoch: -1}
	if o.Progress != nil {
		offset.Metadata = new(o.Progress.String())
	}
	return kmsg.TxnOffsetCommitRequestTopic{Topic: o.Topic, TopicID: o.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}
}

func (p *Producer) addOffsets(ctx context.Context, request *kmsg.AddOffsetsToTxnRequest) error {
	response, err := request.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (p *Producer) sendOffsets(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, p.client)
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
