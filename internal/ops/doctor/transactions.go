package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/txn/limits"
)

const (
	// noticeable is how long a partition's readers must be held at one offset for that to be reported.
	noticeable = limits.TransactionTimeout + 2*time.Second
	// overdue is how far past its timeout a transaction may be. Its coordinator looks for such ones every
	// 10 seconds, and has another clock than this machine.
	overdue = time.Minute

	harm = "read_committed readers get nothing past this offset"
)

// blockage is an open transaction's first offset in a partition.
type blockage struct {
	topic     string
	partition int32
	offset    int64
}

func (b blockage) String() string { return fmt.Sprintf("%s/%d@%d", b.topic, b.partition, b.offset) }

func (b blockage) isRunning(open kadm.DescribedTransaction) bool {
	return open.State == "Ongoing" && open.Topics.Lookup(b.topic, b.partition)
}

// transactionCheck finds the transactions that keep read_committed readers waiting.
//
// It judges one by what its coordinator says of it. Its records cannot tell its age, as their timestamps are their
// producer's choice. So a transaction that no coordinator runs is watched for a while instead.
type transactionCheck struct{ *exam }

func (e transactionCheck) run(ctx context.Context) {
	var blocked []blockage
	for _, t := range e.existing(e.names...) {
		blocked = append(blocked, e.blockages(ctx, t.name)...)
	}
	blocked = slices.DeleteFunc(e.watch(ctx, blocked, time.Second), func(b blockage) bool {
		open, err := e.transactionAt(ctx, b)
		running := err == nil && b.isRunning(open)
		if running {
			e.reportRunning(b, open)
		}
		return running
	})
	for _, b := range e.watch(ctx, blocked, noticeable) {
		open, err := e.transactionAt(ctx, b)
		if slices.Contains(e.blockages(ctx, b.topic), b) { // Otherwise it ended before its coordinator answered.
			e.reportLasting(b, open, err)
		}
	}
}

// watch returns the blockages that last for a while.
func (e transactionCheck) watch(ctx context.Context, blocked []blockage, while time.Duration) []blockage {
	for deadline := time.Now().Add(while); len(blocked) > 0 && time.Now().Before(deadline); {
		time.Sleep(250 * time.Millisecond)
		now := map[string][]blockage{}
		blocked = slices.DeleteFunc(blocked, func(b blockage) bool {
			if _, listed := now[b.topic]; !listed {
				now[b.topic] = e.blockages(ctx, b.topic)
			}
			return !slices.Contains(now[b.topic], b)
		})
	}
	return blocked
}

func (e transactionCheck) blockages(ctx context.Context, topic string) (found []blockage) {
	bounds, err := kafka.ListBounds(ctx, e.client, topic)
	if err != nil {
		e.omit(topic, because(err), HangingTransaction)
	}
	for p, b := range bounds[topic] {
		if b.Stable < b.End {
			found = append(found, blockage{topic, int32(p), b.Stable})
		}
	}
	return found
}

// reportRunning never advises ending the transaction: its producer may yet commit it, and otherwise Kafka ends it.
func (e transactionCheck) reportRunning(b blockage, open kadm.DescribedTransaction) {
	age := time.Since(time.UnixMilli(open.StartTimestamp)).Round(time.Second)
	timeout := time.Duration(open.TimeoutMillis) * time.Millisecond
	switch {
	case age > timeout+overdue:
		e.reportStuck(b, open, fmt.Sprintf("has been open for %v, past its timeout of %v", age, timeout))
	case age > noticeable:
		e.warn(HangingTransaction, b.String(),
			fmt.Sprintf("the transaction %q has been open for %v of the %v that it may take, and readers wait for it", open.TxnID, age, timeout),
			"nothing, as its producer or its timeout will end it; for less delay, ask its owner to commit more often")
	}
}

// reportStuck is for a transaction that its coordinator should have ended.
func (e transactionCheck) reportStuck(b blockage, open kadm.DescribedTransaction, how string) {
	e.fault(HangingTransaction, b.String(), fmt.Sprintf("the transaction %q %s: %s", open.TxnID, how, harm),
		fmt.Sprintf("have the cluster's administrator find in the log of broker %d, its coordinator, why that does not end it", open.Coordinator),
		e.tool("transactions", "describe", "--transactional-id", open.TxnID))
}

// reportLasting judges a blockage that has outlasted the watch. unknown is why open was not found.
func (e transactionCheck) reportLasting(b blockage, open kadm.DescribedTransaction, unknown error) {
	place := []string{"--topic", b.topic, "--partition", fmt.Sprint(b.partition)}
	find := e.tool("transactions", append([]string{"find-hanging"}, place...)...)
	switch {
	case unknown != nil:
		e.warn(HangingTransaction, b.String(),
			"a transaction stays open, and whether it is only slow or hangs cannot be told ("+because(unknown)+"): "+harm,
			"run `eosproc doctor` as a user who may describe all transactional ids, or have the cluster's administrator run this command, which changes nothing", find)
	case b.isRunning(open):
		e.reportRunning(b, open)
	case open.Topics.Lookup(b.topic, b.partition): // It may be committed already, in other partitions.
		e.reportStuck(b, open, "stays in the state "+open.State)
	default:
		problem := fmt.Sprintf("a write of %q hangs, as its coordinator has no such transaction open: %s", open.TxnID, harm)
		if !e.owns(b.topic) && !e.ownsTransaction(open.TxnID) {
			e.fault(HangingTransaction, b.String(), problem, "show the topic's owner what this command lists; only an abort by hand ends such a write", find)
			return
		}
		e.fault(HangingTransaction, b.String(), problem, "abort it",
			e.tool("transactions", slices.Concat([]string{"abort"}, place, []string{"--start-offset", fmt.Sprint(b.offset)})...))
	}
}

// Kafka leaves the transactional ids that a user may not describe out of its lists, with no error.
var errNotShown = errors.New("no coordinator shows its producer to this user")

// transactionAt returns the latest transaction of the producer that is behind a blockage.
func (e transactionCheck) transactionAt(ctx context.Context, b blockage) (none kadm.DescribedTransaction, _ error) {
	var place kadm.TopicsSet
	place.Add(b.topic, b.partition)
	producers, err := e.admin.DescribeProducers(ctx, place)
	if err = cmp.Or(err, producers[b.topic].Partitions[b.partition].Err); err != nil {
		return none, err
	}
	for _, producer := range producers.SortedProducers() {
		if producer.CurrentTxnStartOffset != b.offset {
			continue
		}
		listed, err := e.admin.ListTransactions(ctx, []int64{producer.ProducerID}, nil)
		for id := range listed {
			described, err := e.admin.DescribeTransactions(ctx, id)
			if open, found := described[id]; found {
				return open, open.Err
			}
			return none, cmp.Or(err, errNotShown)
		}
		return none, cmp.Or(err, errNotShown)
	}
	return none, errNotShown
}
