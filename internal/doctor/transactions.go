package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/txn"
)

// tooLong is how long a partition's readers may be held at one offset. Its records cannot tell the age of
// a transaction, as their timestamps are their producer's choice, so a suspect is watched for so long.
const tooLong = txn.TransactionTimeout + 2*time.Second

// blockage is an open transaction's first offset in a partition.
type blockage struct {
	topic     string
	partition int32
	offset    int64
}

func (e *exam) checkOpenTransactions(ctx context.Context) {
	var blocked []blockage
	for _, t := range e.existing(e.names...) {
		blocked = append(blocked, e.blockages(ctx, t.name)...)
	}
	for deadline := time.Now().Add(tooLong); len(blocked) > 0 && time.Now().Before(deadline) && ctx.Err() == nil; {
		time.Sleep(250 * time.Millisecond)
		now := map[string][]blockage{}
		blocked = slices.DeleteFunc(blocked, func(b blockage) bool {
			if _, listed := now[b.topic]; !listed {
				now[b.topic] = e.blockages(ctx, b.topic)
			}
			return !slices.Contains(now[b.topic], b)
		})
	}
	for _, b := range blocked {
		e.reportBlockage(ctx, b)
	}
}

func (e *exam) blockages(ctx context.Context, topic string) (found []blockage) {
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

func (e *exam) reportBlockage(ctx context.Context, b blockage) {
	subject := fmt.Sprintf("%s/%d@%d", b.topic, b.partition, b.offset)
	const harm = "read_committed readers get nothing past this offset"
	if open, found := e.transactionAt(ctx, b); found {
		e.add(HangingTransaction, Fault, subject,
			fmt.Sprintf("the transaction %q has been open since %s: %s", open.TxnID, time.UnixMilli(open.StartTimestamp).UTC().Format(time.RFC3339), harm),
			fmt.Sprintf("restart its producer, and lower its transaction.timeout.ms, now %d; or abort the transaction (Kafka 4.1 or later)", open.TimeoutMillis),
			e.tool("transactions", "forceTerminateTransaction", "--transactionalId", open.TxnID))
		return
	}
	place := []string{"--topic", b.topic, "--partition", fmt.Sprint(b.partition)}
	e.add(HangingTransaction, Fault, subject, "a transaction stays open, and no coordinator shows it to this user, so it may hang for ever: "+harm,
		"if the first command lists it, abort it with the second",
		e.tool("transactions", append([]string{"find-hanging", "--max-transaction-timeout", "1"}, place...)...),
		e.tool("transactions", slices.Concat([]string{"abort"}, place, []string{"--start-offset", fmt.Sprint(b.offset)})...))
}

// transactionAt finds the transaction behind a blockage. Any failure leaves it unknown.
func (e *exam) transactionAt(ctx context.Context, b blockage) (open kadm.DescribedTransaction, found bool) {
	var place kadm.TopicsSet
	place.Add(b.topic, b.partition)
	producers, _ := e.admin.DescribeProducers(ctx, place)
	for _, producer := range producers.SortedProducers() {
		if producer.CurrentTxnStartOffset != b.offset {
			continue
		}
		listed, _ := e.admin.ListTransactions(ctx, []int64{producer.ProducerID}, []string{"Ongoing"})
		for id := range listed {
			described, _ := e.admin.DescribeTransactions(ctx, id)
			if open = described[id]; open.Topics.Lookup(b.topic, b.partition) {
				return open, true
			}
		}
	}
	return open, false
}
