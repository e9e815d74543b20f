package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/pacing"
	"github.com/eosproc/eosproc/txn/topics"
)

const (
	// usualBatch is the size of a Kafka batch until a record needs more. A reader must hold a whole batch.
	usualBatch = 1_000_000
	// sendWindow is the most records that the client holds at once. It keeps several Kafka batches under
	// way. Given a whole transaction, the client would grow buffers for all of it each time.
	sendWindow = 8192
)

// ErrRewound means that the changelog has lost what this producer committed. Under TV2 the broker cannot
// tell, since each transaction numbers its records afresh.
var ErrRewound = errors.New("the log is shorter than it was")

// spareRecords are few and much used, so they stay in the CPU's cache. That saves about 2% of the CPU a record
// on the base load.
var spareRecords = sync.Pool{New: func() any { return new(kgo.Record) }}

// Producer is a task's transactional client, for as long as it holds the task's producer epoch. One goroutine
// at a time commits with it.
//
// After any error it is only closed. It never aborts and goes on, because most errors leave the transaction's
// outcome unknown. The next Producer's fencing settles that, and the changelog then says what happened.
type Producer struct {
	client       *kgo.Client
	id, group    string
	changelog    string
	task         int32
	largeRecords bool
	// tv2 is as in SpeaksTV2.
	tv2  bool
	wire wireWatch

	// failure is the first error of any record.
	failure atomic.Pointer[error]
	// written is the offset of the last changelog record, and committed the one after the last commit.
	written, committed int64
}

// Config is what a Producer is made from.
type Config struct {
	Stage *link.Stage
	Task  int32
	// Topics gives the size limits of the topics that the stage writes.
	Topics *topics.Description
	// LargeRecords lets a Kafka batch be as large as its topic allows.
	LargeRecords bool
	// Retried is called for each write that is sent again.
	Retried func()
}

// NewProducer returns once it has fenced every earlier producer of the task.
func NewProducer(ctx context.Context, c Config) (_ *Producer, err error) {
	rules := c.Stage.Rules
	p := &Producer{id: transactionalID(c.Stage, c.Task), group: rules.ID, changelog: rules.Changelog(), task: c.Task, largeRecords: c.LargeRecords}
	p.wire.retried = c.Retried
	if p.tv2, err = SpeaksTV2(ctx, c.Stage.Client); err != nil {
		return nil, err
	}
	if p.client, err = kgo.NewClient(slices.Concat(kafka.Options(c.Stage.Cluster), p.options(c))...); err != nil {
		return nil, err
	}
	if _, _, err := p.client.ProducerID(ctx); err != nil { // NewClient alone fences nobody.
		p.Close()
		return nil, fmt.Errorf("fencing earlier owners: %w", err)
	}
	p.wire.fenced.Store(true)
	return p, nil
}

func (p *Producer) options(c Config) []kgo.Opt {
	opts := []kgo.Opt{
		kgo.TransactionalID(p.id), kgo.TransactionTimeout(limits.TransactionTimeout), kgo.StopProducerOnDataLossDetected(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(sendWindow),
		kgo.ProducerLinger(limits.TransactionTimeout), // Only a full batch, a full window or Flush sends.
		kgo.ProducerBatchMaxBytesFn(c.batchBytes), kafka.Snappy(), kgo.UnknownTopicRetries(30),
		kgo.ConcurrentTransactionsBackoff(2 * pacing.MarkerTime), kgo.WithHooks(&p.wire), kgo.WithLogger(retryLog(c.Retried)),
	}
	if !p.tv2 {
		// This keeps the client on TV1 too, should the cluster be upgraded under it.
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
		opts = append(opts, kgo.MaxVersions(versions))
	}
	return opts
}

func (c Config) batchBytes(topic string) int32 {
	const clientsLeast = 512
	limit := c.Topics.Topics[topic].MaxRecordBytes()
	if !c.LargeRecords {
		limit = min(limit, usualBatch)
	}
	return int32(max(limit+limits.Framing, clientsLeast))
}

// Client returns the client, which also fetches the task's inputs.
func (p *Producer) Client() *kgo.Client { return p.client }

// Close leaves an open transaction to the next owner's fencing, or to its timeout.
func (p *Producer) Close() { p.client.Close() }

// CommitBarrier returns the offset of a new barrier record, below which the changelog is final. The last
// stable offset could hide committed state, and the log's last marker may be cleaned away; a record of our
// own is the one end that a reader is sure to meet.
func (p *Producer) CommitBarrier(ctx context.Context) (offset int64, err error) {
	return p.CommitChange(ctx, changelog.BarrierKey, nil)
}

// CommitChange commits one changelog record by itself, and returns its offset.
func (p *Producer) CommitChange(ctx context.Context, key, value []byte) (offset int64, err error) {
	change := p.changelogRecord(time.Now())
	change.Key, change.Value = key, value
	return p.commit(ctx, slices.Values([]*record.Record{change}), nil)
}

// changelogRecord names the partition itself, since the changelog is written by task and never by key.
func (p *Producer) changelogRecord(at time.Time) *record.Record {
	return &record.Record{Topic: p.changelog, Partition: p.task, Timestamp: at.UnixMilli()}
}

// commit writes records and the group's offsets in one transaction. The last record is for the changelog,
// and commit returns its offset.
func (p *Producer) commit(ctx context.Context, records iter.Seq[*record.Record], offsets []checkpoint.GroupOffset) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.TransactionTimeout)
	defer cancel()
	if err := cmp.Or(p.wire.doubt(), p.client.BeginTransaction()); err != nil {
		return 0, err
	}
	if err := p.produce(ctx, records); err != nil {
		return 0, fmt.Errorf("waiting for the brokers to acknowledge a batch: %w", err)
	}
	// Neither Flush nor EndTransaction reports a record that failed.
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

// produce returns once the brokers have answered for every record.
func (p *Producer) produce(ctx context.Context, records iter.Seq[*record.Record]) error {
	answered := p.answered // A method value in the loop would be allocated for each record.
	for r := range records {
		out := spareRecords.Get().(*kgo.Record)
		kafka.Fill(out, r)
		p.client.Produce(ctx, out, answered)
	}
	return p.client.Flush(ctx)
}

func (p *Producer) answered(r *kgo.Record, err error) {
	if err == nil && r.Topic == p.changelog {
		if p.written = r.Offset; r.Offset < p.committed && r.Offset >= 0 {
			err = ErrRewound
		}
	}
	if err == nil {
		*r = kgo.Record{}
		spareRecords.Put(r)
	} else if p.failure.Load() == nil {
		p.failure.Store(new(fmt.Errorf("writing to %s/%d: %w", r.Topic, r.Partition, err)))
	}
}
