// Package fetch is the start of a record's way: it fetches a task's partitions and gives their records to
// the processor. Package commit is the other end, and neither knows the other.
//
// Read fetcher.go first, then feeder.go, and then gate.go. The other files only save time or memory.
package fetch

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/clockwatch"
	"github.com/eosproc/eosproc/txn/pacing"
)

// input is a task's partition of a source or of the inbox.
type input struct {
	topic string
	id    offsets.TopicID
	// pending holds the records that have been fetched, and not yet given to the processor.
	pending []*kgo.Record
	// next is the offset after the last record that the processor was given.
	next int64
	// end is the last stable offset, as last heard.
	end int64
	// times works out when the records arrived in Kafka.
	times clock.Input
}

// fetchedTo returns the offset after the last record that has been fetched.
func (in *input) fetchedTo() int64 {
	if n := len(in.pending); n > 0 {
		return in.pending[n-1].Offset + 1
	}
	return in.next
}

// Fetcher fetches one task's partition of each of its inputs, and knows how far the processor has been given
// each. One goroutine uses it.
//
//	adding inputs --Start--> idle --Poll--> polling --Accept--> idle
//
// Its invariants are these:
//
//   - An input's records are fetched once and in order, from the offset that it was added with. It never jumps:
//     an offset out of range is an error, after which the Fetcher is dropped.
//   - A position counts only the records that the processor has been given, never those that are pending.
//   - At most one poll is under way, and its owner asks for one only when the last is used up. So a task holds
//     the fetch that it works on and the one that the client has ready.
//
// Each task has a client of its own. In a shared one, moving one partition would drop every partition's
// buffered fetch, and one slow task would hold up the others.
type Fetcher struct {
	task int32
	// keepsTime is set if the processor needs to know when each record arrived.
	keepsTime bool
	// inputs holds the sources and the inbox. inbox is nil for a task that is no home.
	inputs []*input
	inbox  *input

	client  *kgo.Client
	sizer   sizer
	fetched chan kgo.Fetches
	polling bool
	// fresh is set by each poll's result, until a Feeder has looked at it.
	fresh bool
	taken Taken
}

// Taken describes the input of the open batch.
type Taken struct {
	// Any is set once an input's position has moved.
	Any bool
	// First is the timestamp of the first record.
	First time.Time
}

// New returns a Fetcher with no inputs.
func New(task int32, keepsTime bool) *Fetcher {
	return &Fetcher{task: task, keepsTime: keepsTime, fetched: make(chan kgo.Fetches, 1), sizer: sizer{limit: pacing.FirstFetch}}
}

// ClientOptions returns what the client that Start gets must have been made with, besides kafka.ConsumerOptions.
func (f *Fetcher) ClientOptions() []kgo.Opt {
	return []kgo.Opt{kgo.FetchMaxPartitionBytes(pacing.FirstFetch), kgo.WithHooks(&f.sizer), kgo.WithPools(&spareRecords)}
}

// AddSource adds a source whose partition ends at end.
func (f *Fetcher) AddSource(topic string, at checkpoint.Position, end int64) {
	f.inputs = append(f.inputs, &input{topic: topic, id: at.ID, next: at.Next, end: end, times: clock.Resume(at.Mark, at.ReadUpTo)})
}

// AddInbox is AddSource for the inbox.
func (f *Fetcher) AddInbox(topic string, at checkpoint.Position, end int64) {
	f.inbox = &input{topic: topic, id: at.ID, next: at.Next, end: end}
	f.inputs = append(f.inputs, f.inbox)
}

// Start has the client fetch each input from its position. Closing the client ends the Fetcher.
func (f *Fetcher) Start(client *kgo.Client) {
	starts := map[string]map[int32]kgo.Offset{}
	for _, in := range f.inputs {
		starts[in.topic] = map[int32]kgo.Offset{f.task: kgo.NoResetOffset().At(in.next)}
	}
	f.client = client
	client.AddConsumePartitions(starts)
}

// Poll starts a poll, unless one is under way. Its result comes on Fetched, and must be given to Accept.
func (f *Fetcher) Poll() {
	if !f.polling {
		f.polling = true
		go func() { f.fetched <- f.client.PollFetches(context.Background()) }()
	}
}

// Fetched delivers the result of each Poll.
func (f *Fetcher) Fetched() <-chan kgo.Fetches { return f.fetched }

// Accept makes a poll's records pending, and aims later fetches at so many bytes of memory.
func (f *Fetcher) Accept(fetches kgo.Fetches, memory int) error {
	f.sizer.resize(f.client, memory)
	f.polling, f.fresh = false, true
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		in := f.input(p.Topic)
		if in == nil { // The client reports its own errors under no topic.
			return
		}
		if in.end = max(p.LastStableOffset, 0); len(in.pending) == 0 {
			in.pending = p.Records
		} else {
			in.pending = append(in.pending, p.Records...)
		}
	})
	return kafka.FetchError(fetches)
}

func (f *Fetcher) input(topic string) *input {
	if i := slices.IndexFunc(f.inputs, func(in *input) bool { return in.topic == topic }); i >= 0 {
		return f.inputs[i]
	}
	return nil
}

// End returns an input's last stable offset, as last heard.
func (f *Fetcher) End(topic string) int64 { return f.input(topic).end }

// Lag counts the offsets that the Fetcher knows of, and that the processor has not been given.
func (f *Fetcher) Lag() (lag int64) {
	for _, in := range f.inputs {
		lag += max(in.end-in.next, 0)
	}
	return lag
}

// Taken describes what the processor has been given since the last EndBatch.
func (f *Fetcher) Taken() Taken { return f.taken }

// EndBatch writes the positions to a checkpoint, and returns their copy for the group.
func (f *Fetcher) EndBatch(c *checkpoint.Checkpoint) (copies []checkpoint.GroupOffset) {
	for _, in := range f.inputs {
		at, copied := checkpoint.Position{ID: in.id, Next: in.next}, checkpoint.GroupOffset{Topic: in.topic, ID: in.id, Next: in.next}
		if f.keepsTime && in == f.inbox {
			copied.Progress = &clock.Progress{Owes: c.Owes}
		} else if f.keepsTime {
			at.ReadUpTo = in.times.ReadUpTo(in.next) // This may pass a mark, so it comes first.
			at.Mark, copied.Progress = in.times.Passed, &clock.Progress{ReadUpTo: at.ReadUpTo}
		}
		c.Inputs[in.topic], copies = at, append(copies, copied)
	}
	f.taken = Taken{}
	return copies
}

// Note gives each input the marks that the stage's clock watcher has made for it.
func (f *Fetcher) Note(n clockwatch.Notice) {
	for _, m := range n.Marks {
		if in := f.input(m.Topic); in != nil {
			in.times.Add(m.Mark)
		}
	}
	if f.inbox != nil {
		f.inbox.times.Skip(n.InboxWaived)
	}
}

// Clock returns how far the stage's clock may go, or false if the task keeps no clock. It follows the inbox,
// whose marks carry the time up to which all tasks have read their sources.
func (f *Fetcher) Clock() (_ int64, kept bool) {
	if f.inbox == nil || !f.keepsTime {
		return 0, false
	}
	return f.inbox.times.Advance(f.inbox.next), true
}
