// Package commit is the end of a record's way: it writes a batch's outputs, changelog records, checkpoint and
// group offsets in one Kafka transaction. Package fetch is the other end, and neither knows the other.
//
// Read committer.go first, then producer.go for the transaction itself, then wire.go for its hazards, and then
// window.go, write.go and produce.go for the records.
package commit

import (
	"cmp"
	"context"
	"time"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn/checkpoint"
)

// Committer commits one task's batches, one at a time, while the task computes the next. One goroutine uses it.
//
// A batch is in one of four states:
//
//	open       the processor adds outputs and changes the store
//	in flight  after Begin: its transaction runs on another goroutine, and the next batch is open
//	committed  after Finish returns nil: the store may write its changes to Pebble, and its jobs may run
//	failed     after Finish returns an error: its outcome may be unknown, so the Committer is dropped
//
// Its invariants are these:
//
//   - At most one batch is in flight, so batches commit in the order in which they were computed.
//   - The checkpoint is the last changelog record of each transaction.
//   - Pebble gets only the changes of committed batches.
//   - A job that awaits a batch is released only once that batch has committed.
//
// A batch is complete before its transaction opens. To produce outputs as they are computed would save
// memory, but then a slow step could time the transaction out, and would stall the readers of its partitions.
type Committer struct {
	producer *Producer
	store    *state.Store

	open     contents
	inFlight *transaction
	// released holds the jobs that may run now.
	released []core.Job
}

// contents are what a batch holds, beside its changes to the store.
type contents struct {
	outputs outputs
	// jobs may run once the batch has committed.
	jobs []core.Job
}

// transaction is a batch in flight. Its goroutine touches nothing of the Committer's that changes.
type transaction struct {
	contents
	changes *state.Changes

	// done is closed once the fields below are set.
	done chan struct{}
	Receipt
	// last is the checkpoint's changelog offset.
	last int64
	err  error
}

// Receipt describes a transaction that has ended.
type Receipt struct {
	Offsets    []checkpoint.GroupOffset
	Totals     stored.Totals
	Start, End time.Time
}

// NewCommitter takes a store that has been restored since the producer fenced the earlier owners.
func NewCommitter(producer *Producer, store *state.Store) *Committer {
	return &Committer{producer: producer, store: store}
}

// Outbox takes the outputs of whichever batch is open.
func (c *Committer) Outbox() batch.Outbox { return &c.open.outputs }

// Hold keeps a job until the batch that it awaits has committed, if it awaits any.
func (c *Committer) Hold(job core.Job, awaits core.Commit) {
	switch {
	case awaits == core.OpenBatch:
		c.open.jobs = append(c.open.jobs, job)
	case awaits == core.FlushedBatch && c.inFlight != nil:
		c.inFlight.jobs = append(c.inFlight.jobs, job)
	default:
		c.released = append(c.released, job)
	}
}

// HoldsJobs reports that some job awaits the open batch.
func (c *Committer) HoldsJobs() bool { return len(c.open.jobs) > 0 }

// Release returns the jobs that may run now. The slice is valid until the next Hold or Finish.
func (c *Committer) Release() (jobs []core.Job) {
	jobs, c.released = c.released, c.released[:0]
	return jobs
}

// InFlight reports that a Begin has had no Finish yet.
func (c *Committer) InFlight() bool { return c.inFlight != nil }

// Begin ends the open batch with a checkpoint, and starts its transaction. No other may be in flight.
// Unless Begin fails, it calls ended from the transaction's goroutine when that is over.
func (c *Committer) Begin(ctx context.Context, at *checkpoint.Checkpoint, offsets []checkpoint.GroupOffset, now time.Time, ended func()) error {
	if err := at.Save(c.store, now); err != nil {
		return err
	}
	t := &transaction{
		contents: c.open, changes: c.store.Seal(), done: make(chan struct{}),
		Receipt: Receipt{Offsets: offsets, Totals: at.Totals, Start: now},
	}
	c.open, c.inFlight = contents{}, t
	go func() {
		defer close(t.done)
		defer ended()
		defer fault.Recover(&t.err)
		t.last, t.err = t.run(ctx, c.producer)
		t.Start, t.End = cmp.Or(c.producer.opened, t.Start), time.Now() // A wait to be admitted says nothing of the batch.
		t.err = c.producer.sift(ctx, t.err)
	}()
	return nil
}

// Done is closed when Finish no longer has to wait. It is nil while no transaction is in flight.
func (c *Committer) Done() <-chan struct{} {
	if c.inFlight == nil {
		return nil
	}
	return c.inFlight.done
}

// Finish waits for the transaction in flight, and takes its outcome. The receipt is valid also after an error.
func (c *Committer) Finish() (Receipt, error) {
	t := c.inFlight
	<-t.done
	if c.inFlight = nil; t.err != nil {
		return t.Receipt, t.err
	}
	t.changes.Committed(t.last + 1)
	c.released = append(c.released, t.jobs...)
	return t.Receipt, nil
}

func (t *transaction) run(ctx context.Context, p *Producer) (last int64, err error) {
	change := p.changelogRecord(t.Start)
	return p.commit(ctx, func(yield func(*record.Record) bool) {
		if !t.outputs.drain(yield) {
			return
		}
		for change.Key, change.Value = range t.changes.All() {
			if !yield(change) {
				return
			}
		}
	}, t.Offsets)
}
