package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

const (
	// TransactionTimeout is short, since an open transaction stalls every reader of its partitions.
	TransactionTimeout = 10 * time.Second
	// usualBatch is the size of a Kafka batch until a record needs more. A reader must hold a whole batch.
	usualBatch = 1_000_000
	// sendWindow is the most records that the client holds at once. It keeps several Kafka batches under
	// way; given a whole transaction, the client would grow buffers for all of it each time.
	sendWindow = 8192
	// framing is the length prefix that franz-go counts as a part of a batch, and the broker does not.
	framing = 4
)

// producer is a session's transactional client. One goroutine at a time commits with it, and after any
// error it is only closed.
type producer struct {
	client    *kgo.Client
	id, group string
	changelog string
	partition int32
	tv2       bool // the transaction protocol of KIP-890
	wire      wireWatch
	failure   atomic.Pointer[error] // of any record
	committed int64                 // the changelog offset after this client's last commit
	written   int64                 // the offset of its last changelog record
}

// errRewound means that the changelog has lost what this client committed. Under TV2 the broker cannot
// tell, since each transaction numbers its records afresh.
var errRewound = errors.New("the log is shorter than it was")

// newProducer returns a client that has fenced all earlier ones with its transactional id.
func newProducer(ctx context.Context, t *task, layout core.Layout, opts ...kgo.Opt) (_ *producer, err error) {
	rules := t.stage.rules
	p := &producer{id: fmt.Sprintf("%s.%d", rules.ID, t.number), group: rules.ID, changelog: rules.Changelog(), partition: t.number}
	p.wire.metrics = t.stage.metrics
	if p.tv2, err = SpeaksTV2(ctx, t.stage.engine.client); err != nil {
		return nil, err
	}
	if !p.tv2 {
		// This keeps the client on TV1 too, should the cluster be upgraded under it.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
		opts = append(opts, kgo.MaxVersions(versions))
	}
	roomy := t.roomy
	p.client, err = kgo.NewClient(slices.Concat(readOptions(t.stage.engine.plan.Cluster), opts, []kgo.Opt{
		kgo.TransactionalID(p.id), kgo.TransactionTimeout(TransactionTimeout), kgo.StopProducerOnDataLossDetected(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(TransactionTimeout), kgo.MaxBufferedRecords(sendWindow),
		kafka.Snappy(), kgo.UnknownTopicRetries(30),
		kgo.ConcurrentTransactionsBackoff(2 * markerTime), kgo.WithHooks(&p.wire), kgo.WithLogger(retryCounter{t.stage.metrics.producerRetries}),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			limit := cmp.Or(layout.Topics[topic].MaxBytes, usualBatch)
			if !roomy {
				limit = min(limit, usualBatch)
			}
			return int32(max(limit+framing, 512))
		}),
	})...)
	if err != nil {
		return nil, err
	}
	if _, _, err := p.client.ProducerID(ctx); err != nil {
		p.client.Close()
		return nil, fmt.Errorf("fencing earlier owners: %w", err)
	}
	p.wire.fenced.Store(true)
	return p, nil
}

// SpeaksTV2 reports whether the cluster uses the transaction protocol of KIP-890.
func SpeaksTV2(ctx context.Context, client *kgo.Client) (bool, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "eosproc", "1"
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return false, fmt.Errorf("asking for the transaction protocol: %w", err)
	}
	return slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	}), nil
}

func (p *producer) acknowledged(r *kgo.Record, err error) {
	if err == nil && r.Topic == p.changelog {
		if p.written = r.Offset; r.Offset < p.committed && r.Offset >= 0 {
			err = errRewound
		}
	}
	if err == nil {
		recycleOutput(r)
	} else if p.failure.Load() == nil {
		failure := fmt.Errorf("writing to %s/%d: %w", r.Topic, r.Partition, err)
		p.failure.Store(&failure)
	}
}

// commit writes records and the group's offsets in one transaction. The last record is for the changelog,
// and commit returns its offset.
func (p *producer) commit(ctx context.Context, records iter.Seq[*record.Record], offsets []kmsg.TxnOffsetCommitRequestTopic) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, TransactionTimeout)
	defer cancel()
	if err := cmp.Or(p.wire.doubt(), p.client.BeginTransaction()); err != nil {
		return 0, err
	}
	acknowledged := p.acknowledged
	for r := range records {
		p.client.Produce(ctx, newOutput(r), acknowledged)
	}
	// Neither Flush nor EndTransaction reports a record that failed.
	if err := p.client.Flush(ctx); err != nil {
		return 0, fmt.Errorf("waiting for the brokers to acknowledge a batch: %w", err)
	}
	if failure := p.failure.Load(); failure != nil {
		return 0, *failure
	}
	if p.written < 0 {
		return 0, errors.New("the broker did not say where it wrote the checkpoint")
	}
	if err := p.commitOffsets(ctx, offsets); err != nil {
		return 0, fmt.Errorf("committing offsets: %w", err)
	}
	if err := p.wire.doubt(); err != nil {
		return 0, err
	}
	if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return 0, fmt.Errorf("ending the transaction, whose outcome is unknown: %w", err)
	}
	p.committed = p.written + 1
	return p.written, nil
}

func (p *producer) commitBarrier(ctx context.Context) (int64, error) {
	barrier := &record.Record{Topic: p.changelog, Partition: p.partition, Key: barrierKey, Timestamp: time.Now().UnixMilli()}
	return p.commit(ctx, slices.Values([]*record.Record{barrier}), nil)
}

// commitOffsets adds the group's offsets to the open transaction. franz-go offers that only to the
// group's own client.
func (p *producer) commitOffsets(ctx context.Context, offsets []kmsg.TxnOffsetCommitRequestTopic) error {
	if len(offsets) == 0 {
		return nil
	}
	id, epoch, err := p.client.ProducerID(ctx) // under TV2 each commit changes them
	if err != nil {
		return err
	}
	if !p.tv2 {
		add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: id, ProducerEpoch: epoch, Group: p.group}
		if err := whileRetriable(ctx, func() error {
			response, err := add.RequestWith(ctx, p.client)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(response.ErrorCode)
		}); err != nil {
			return err
		}
	}
	// Generation -1 skips the group's check, which would fail a task that stayed through a rebalance.
	request := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.id, ProducerID: id, ProducerEpoch: epoch, Group: p.group, Generation: -1, Topics: offsets,
	}
	return whileRetriable(ctx, func() error {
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
	})
}

func whileRetriable(ctx context.Context, try func() error) error {
	for wait := time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		err := try()
		if !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) || sleep(ctx, wait) != nil {
			return err
		}
	}
}
