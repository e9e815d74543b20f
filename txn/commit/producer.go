package commit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/topics"
)

// ErrRewound means that the changelog has lost what this producer committed. Under TV2 the broker cannot
// tell, since each transaction numbers its records afresh.
var ErrRewound = errors.New("the log is shorter than it was")

// Producer is a task's transactional producer, for as long as it holds the task's producer epoch. One goroutine
// at a time commits with it. It has no connection of its own, so there is nothing to close.
//
//	ready --commit--> in a transaction --EndTxn is answered--> ready
//	                                   --any error-----------> failed
//
// A failed Producer commits nothing more. It never aborts and goes on, because most errors leave the transaction's
// outcome unknown. The next Producer's fencing settles that, and the changelog then says what happened.
type Producer struct {
	Config
	id, group, changelog string
	// tv2 is as in SpeaksTV2. It stays as it is, should the cluster be upgraded meanwhile.
	tv2                          bool
	ofTransactions, ofOurOffsets coordinator

	// Under TV2 each commit changes producerID or epoch, and so starts the sequences again.
	producerID int64
	epoch      int16
	sequences  sequences

	// written is the offset of the last changelog record, and committed the one after the last commit.
	written, committed int64
	// opened is when the last transaction was admitted.
	opened time.Time
	// added holds the partitions that the coordinator knows to be in the open transaction, under TV1.
	added   map[brokers.Partition]bool
	failure error
}

// Config is what a Producer is made from.
type Config struct {
	Stage   *link.Stage
	Brokers *brokers.Set
	Task    int32
	// Topics gives the ids and the size limits of the topics that the stage writes.
	Topics *topics.Description
	// BatchBytes lowers some topics' limit on a Kafka batch of several records.
	BatchBytes map[string]int
	// Retried is called for each write that is sent again, and each request that got no reply.
	Retried func()
}

// NewProducer returns once it has fenced every earlier producer of the task.
func NewProducer(ctx context.Context, c Config) (_ *Producer, err error) {
	rules := c.Stage.Rules
	p := &Producer{Config: c, id: transactionalID(c.Stage, c.Task), group: rules.ID, changelog: rules.Changelog(), sequences: sequences{}}
	p.ofTransactions, p.ofOurOffsets = coordinator{kind: transactionCoordinator, key: p.id}, coordinator{kind: groupCoordinator, key: p.group}
	if p.tv2, err = SpeaksTV2(ctx, c.Stage.Client); err != nil {
		return nil, err
	}
	if err := p.ask(ctx, &p.ofTransactions, func(to *brokers.Broker) (err error) {
		p.producerID, p.epoch, err = takeEpoch(ctx, to, p.id)
		return err
	}); err != nil {
		return nil, fmt.Errorf("fencing earlier owners: %w", err)
	}
	return p, nil
}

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
	return &record.Record{Topic: p.changelog, Partition: p.Task, Timestamp: at.UnixMilli()}
}

// commit writes records and the group's offsets in one transaction. The last record is for the changelog,
// and commit returns its offset.
func (p *Producer) commit(ctx context.Context, records iter.Seq[*record.Record], offsets []checkpoint.GroupOffset) (int64, error) {
	if p.failure != nil {
		return 0, p.failure
	}
	if p.failure = p.transact(ctx, records, offsets); errors.Is(p.failure, brokers.ErrNoReply) {
		p.Retried()
	}
	return p.written, p.failure
}

func (p *Producer) transact(ctx context.Context, records iter.Seq[*record.Record], offsets []checkpoint.GroupOffset) error {
	t := &opening{Producer: p, ctx: ctx, closed: func() {}}
	defer func() { t.closed() }()
	p.written, p.opened, p.added = -1, time.Time{}, map[brokers.Partition]bool{}
	if err := p.writeAll(records, t.open); err != nil {
		return err
	}
	if p.written < 0 {
		return errors.New("the broker did not say where it wrote the checkpoint")
	}
	if err := p.commitOffsets(t.ctx, offsets); err != nil {
		return fmt.Errorf("committing offsets: %w", err)
	}
	if err := p.end(t.ctx); err != nil {
		return fmt.Errorf("ending the transaction, whose outcome is unknown: %w", err)
	}
	p.committed, p.added = p.written+1, nil
	return nil
}

// opening holds a transaction back until the brokers have room for it. Its timeout runs only from then.
type opening struct {
	*Producer
	ctx    context.Context
	closed func()
}

// open returns the context for a write to so many partitions. Only the first write waits.
func (t *opening) open(partitions int) (context.Context, error) {
	if !t.opened.IsZero() {
		return t.ctx, nil
	}
	ended, err := t.Brokers.Admit(t.ctx, partitions)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(t.ctx, limits.TransactionTimeout)
	t.opened, t.ctx, t.closed = time.Now(), ctx, func() { cancel(); ended() }
	return ctx, nil
}
