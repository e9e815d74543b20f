// Package processor decides what happens to a record, and is the API for Go handlers.
//
// A program with its own business logic needs only Handle, Tx, State, Output and the errors Reject,
// Refuse, Drop, RetryAfter and Postpone. Package processortest runs such handlers without a broker.
//
// The rest is the core of the engine. A Processor holds one task's order rule, stash, retries and dead
// letters. It has no goroutine, clock or client: its caller brings records and the time, runs the steps
// that wait, and commits what it wrote to the Store and the Outbox as one.
package core

import (
	"fmt"

	"github.com/eosproc/eosproc/internal/record"
)

// Store is a task's state. Its failures stay with it: the caller must check them before it commits
// or runs a Job, so that no record is blamed for one.
type Store interface {
	// Get returns nil for a missing key. The value is valid until the next call.
	Get(key []byte) []byte
	// Set copies key and value.
	Set(key, value []byte)
	Delete(key []byte)
	// Scan yields [from, to) in order. Those keys share from's first byte; yield does not call the store.
	Scan(from, to []byte, yield func(key, value []byte) bool)
}

// Outbox takes the records to produce. Add may keep the record's bytes, but not the pointer.
type Outbox interface {
	Add(*record.Record)
}

// Layout is a task's place among the stage's topics.
type Layout struct {
	Task  int32
	Homes int32
	// SeveralSources is set if the task reads more than one source.
	SeveralSources bool
	// Topics holds every topic that the stage writes.
	Topics map[string]Topic
	// Reread is what the task had read before a reset that kept its state.
	Reread []Span
	// Withheld is what the records that are read again must not write a second time.
	Withheld Withheld
	// Format1 is what a release that wrote format 1 may have read.
	Format1 []Span
	// BeganInFormat1 is set if such a release ever ran the stage. Its sinks may still hold what that wrote.
	BeganInFormat1 bool
	// FirstLatest is set if order.latest was edited: the expression that the stage's state was first built with.
	FirstLatest string

	// Growths lists the sources that have gained partitions, unless numbers order the stage's records.
	Growths []Growth
	// Settles is the time on the stage's clock by which every producer has heard of the last growth.
	Settles int64
	// Regrown is set once a source is known to have had more than two partition counts.
	Regrown bool
}

// Topic is what a writer must know of a topic.
type Topic struct {
	Partitions int32 // that keys are spread over
	MaxBytes   int   // of a batch of one record
	Freshness  Freshness
}

const (
	// MaxKeyBytes is the longest key that a stage takes.
	MaxKeyBytes = 16 << 10
	// Room is what the stash, the inbox or a dead letter may add to a record.
	Room = 2 * MaxKeyBytes
)

// Processor is one task's logic. One goroutine uses it.
type Processor struct {
	rules  *Rules
	layout Layout
	store  Store
	outbox Outbox
	totals Totals
	err    error

	now, clock int64 // the wall clock and the stage's, in epoch milliseconds
	keepsTime  bool

	sinks     []sink
	freshness Freshness // that every sink takes
	maxStored int       // the largest record or state that the changelog and the inbox take

	aliased  bool // see Rules.keysTombstonesByKafkaKey
	aliasing aliasing

	keys        workingSet
	fresh       freshStash
	schedules   schedules
	starts      [Clock + 1]waitStarts
	owed        waitStarts
	budget      budget
	jobs        jobs
	uncommitted uncommitted
	edits       latestEdits
	tx          *Tx

	entry, value []byte // scratch for a store key and value
}

// New continues from the state in store, whose counts are totals.
func New(rules *Rules, layout Layout, store Store, outbox Outbox, totals Totals) *Processor {
	p := &Processor{rules: rules, layout: layout, store: store, outbox: outbox, totals: totals, keepsTime: layout.KeepsTime(rules)}
	p.maxStored = min(layout.Topics[rules.Changelog()].MaxBytes, layout.Topics[rules.Inbox()].MaxBytes) - Room
	p.freshness, p.aliased = strictestFreshness(layout.Topics), rules.keysTombstonesByKafkaKey()
	for i := range rules.Sinks {
		p.sinks = append(p.sinks, p.sinkOf(&rules.Sinks[i]))
	}
	p.schedules = newSchedules(rules, totals)
	p.starts = newWaitStarts(totals.Waiting)
	p.jobs, p.uncommitted = newJobs(rules), newUncommitted(rules, layout, totals)
	p.edits = newLatestEdits(rules, layout)
	p.tx = p.newTx()
	p.SetLimits(unlimited, unlimited)
	return p
}

// Totals returns the counts. Waiting is as of the last Flush.
func (p *Processor) Totals() Totals { return p.totals }

// Err reports a stored entry that could not be read. Nothing may be committed after one.
func (p *Processor) Err() error { return p.err }

func (p *Processor) check(what string, err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("reading %s: %w", what, err)
	}
}

// Flush ends a batch: it writes the batch's changes to the store, one entry for each changed key.
func (p *Processor) Flush() {
	p.flushStash()
	p.flushKeys()
	p.uncommitted.flush()
	p.budget.reset()
}
