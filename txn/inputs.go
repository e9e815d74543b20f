package txn

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/clock"
)

// input is a task's partition of a source or of the inbox.
type input struct {
	topic     string
	id        TopicID
	partition int32
	isInbox   bool

	pending []*kgo.Record // fetched, and not yet given to the processor
	next    int64         // the offset after the last record given to it
	end     int64         // the last stable offset, as last heard
	times   clock.Input

	// mustReach is the end that a source had when the waiting strays came.
	mustReach int64
}

// inputs fetches a task's partitions, one poll at a time and only when the last is used up, so that a
// task holds at most the fetch that it works on and the one that the client has ready.
type inputs struct {
	all       []*input
	client    *kgo.Client
	fetched   chan kgo.Fetches
	polling   bool
	fresh     bool // records have come since the last prefetch
	keepsTime bool

	batches, wireBytes, memoryBytes atomic.Int64 // fetched since the last resize
	fetchBytes                      int32
}

// firstFetch is small, as nothing is known yet of how far the records are compressed.
const firstFetch = 32 * kib

func (in *inputs) options() []kgo.Opt {
	in.fetchBytes = firstFetch
	return []kgo.Opt{kgo.FetchMaxPartitionBytes(firstFetch), kgo.WithHooks(in), kgo.WithPools(&spareInputs)}
}

func (in *inputs) add(i *input) { in.all = append(in.all, i) }

func (in *inputs) start(client *kgo.Client) {
	in.client, in.fetched = client, make(chan kgo.Fetches, 1)
	offsets := map[string]map[int32]kgo.Offset{}
	for _, i := range in.all {
		offsets[i.topic] = map[int32]kgo.Offset{i.partition: kgo.NoResetOffset().At(i.next)}
	}
	client.AddConsumePartitions(offsets)
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (in *inputs) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.FetchBatchMetrics) {
	const recordBytes = 170 // a kgo.Record and the pointer to it
	in.batches.Add(1)
	in.wireBytes.Add(int64(m.CompressedBytes))
	in.memoryBytes.Add(int64(m.UncompressedBytes + m.NumRecords*recordBytes))
}

// resize aims the next fetches at so many bytes of memory. Kafka's own limit is on compressed bytes.
func (in *inputs) resize(memory int) {
	if in.wireBytes.Load() < int64(in.fetchBytes)/2 {
		return
	}
	in.fetchBytes = int32(fetchLimit(int64(memory), in.batches.Swap(0), in.wireBytes.Swap(0), in.memoryBytes.Swap(0)))
	in.client.UpdateFetchMaxBytes(in.fetchBytes, in.fetchBytes)
}

// fetchLimit returns the compressed bytes that fill memory, if the next batches are like the last.
func fetchLimit(memory, batches, wireBytes, memoryBytes int64) int64 {
	limit := min(max(memory*wireBytes/max(memoryBytes, 1), kib), memory)
	// A broker fills a fetch with the start of a further batch, which has to be fetched again.
	if batch := wireBytes / max(batches, 1); batch > 0 && batch < limit {
		limit += batch/16 - limit%batch
	}
	return limit
}

// poll starts a poll, whose result comes on fetched. Closing the client ends it.
func (in *inputs) poll() {
	if !in.polling {
		in.polling = true
		go func() { in.fetched <- in.client.PollFetches(context.Background()) }()
	}
}

func (in *inputs) accept(fetches kgo.Fetches) error {
	in.polling, in.fresh = false, true
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for _, i := range in.all {
			if i.topic != p.Topic {
				continue
			}
			if i.end = max(p.LastStableOffset, 0); len(i.pending) == 0 {
				i.pending = p.Records
			} else {
				i.pending = append(i.pending, p.Records...)
			}
		}
	})
	return fetchError(fetches)
}

func (in *inputs) lag() (lag int64) {
	for _, i := range in.all {
		lag += max(i.end-i.next, 0)
	}
	return lag
}

func (in *inputs) eachPending(yield func(*kgo.Record) bool) {
	for _, i := range in.all {
		for _, r := range i.pending {
			if !yield(r) {
				return
			}
		}
	}
}

// unfetched is the part of the lag that is still at the brokers.
func (in *inputs) unfetched() (offsets int64) {
	for _, i := range in.all {
		next := i.next
		if n := len(i.pending); n > 0 {
			next = i.pending[n-1].Offset + 1
		}
		offsets += max(i.end-next, 0)
	}
	return offsets
}

// mark writes the positions to a checkpoint, and returns them as the group's offsets.
func (in *inputs) mark(c *checkpoint) (offsets []kmsg.TxnOffsetCommitRequestTopic) {
	for _, i := range in.all {
		at := position{ID: i.id, Next: i.next}
		offset := kmsg.TxnOffsetCommitRequestTopicPartition{Partition: i.partition, Offset: i.next, LeaderEpoch: -1}
		if in.keepsTime && i.isInbox {
			offset.Metadata = new(clock.Progress{Owes: c.Owes}.String())
		} else if in.keepsTime {
			at.Reached = i.times.ReadUpTo(i.next)
			at.Mark, offset.Metadata = i.times.Passed, new(clock.Progress{ReadUpTo: at.Reached}.String())
		}
		c.Inputs[i.topic] = at
		offsets = append(offsets, kmsg.TxnOffsetCommitRequestTopic{
			Topic: i.topic, TopicID: i.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset},
		})
	}
	return offsets
}
