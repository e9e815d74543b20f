package brokers

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/topics"
)

// LastByName is the last version of Fetch and of Produce that names topics. Later ones need a topic's id.
const LastByName = 12

// lastOfLeader is the last version of Fetch that a leader always answers with records. From the next, a broker's
// replica.selector.class may name a follower instead, even for a client with no rack (KIP-392). To follow it would mean
// to read a log that lags, and whose offsets out of range prove nothing.
const lastOfLeader = 10

// mostShared bounds the response to a fetch for several partitions. Those that it leaves out then fetch by themselves.
const mostShared = 4 << 20

// Fetched is what a broker answered for one partition: Kafka batches as they are stored, and where the log ends.
type Fetched = kmsg.FetchResponseTopicPartition

// Want says what to fetch of a partition. Only what is committed is fetched.
type Want struct {
	Offset int64
	// Bytes is the limit, but Fetch always gets at least one whole Kafka batch, if there is any.
	Bytes int32
	// End is the last stable offset, as last heard.
	End int64
}

// ask is one partition's part of a fetch.
type ask struct {
	Want
	leader Leader
	// fetched is nil if the response left the partition out, as it does behind a quota.
	fetched *Fetched
	err     error

	// These are only for the watch. It closes done once fetched or err is news.
	ctx  context.Context
	done chan struct{}
}

// Fetch returns at once, with whatever the leader has.
func (l Leader) Fetch(ctx context.Context, want Want) (*Fetched, error) {
	a := &ask{Want: want, leader: l}
	fetchAll(ctx, l.Request, []*ask{a}, 0)
	return cmp.Or(a.fetched, &Fetched{LastStableOffset: want.End}), a.err
}

// fetchAll makes one request for partitions of one broker, and gives each ask its outcome.
func fetchAll(ctx context.Context, send func(context.Context, kmsg.Request) (kmsg.Response, error), asks []*ask, patience time.Duration) {
	answer, err := send(ctx, fetchRequest(asks, patience))
	response, _ := answer.(*kmsg.FetchResponse)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	for _, a := range asks {
		a.fetched, a.err = nil, err
	}
	if err == nil {
		shareOut(response, asks)
	}
}

func fetchRequest(asks []*ask, patience time.Duration) kmsg.Request {
	request, version, total := kmsg.NewPtrFetchRequest(), int16(math.MaxInt16), int64(0)
	for _, a := range asks {
		of := a.leader.Of
		at := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == of.Topic && t.TopicID == of.ID })
		if at < 0 {
			at, request.Topics = len(request.Topics), append(request.Topics, kmsg.FetchRequestTopic{Topic: of.Topic, TopicID: of.ID})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = of.Number, a.leader.Epoch, a.Offset, a.Bytes
		request.Topics[at].Partitions = append(request.Topics[at].Partitions, p)
		if total += int64(a.Bytes); of.ID == (offsets.TopicID{}) {
			version = LastByName
		}
	}
	if asks[0].leader.redirects.Load() {
		version = lastOfLeader
	}
	request.IsolationLevel, request.SessionEpoch = int8(topics.ReadCommitted), -1 // That epoch asks for no fetch session.
	request.MinBytes, request.MaxBytes = 1, max(int32(min(total, mostShared)), asks[0].Bytes)
	request.MaxWaitMillis = int32(patience.Milliseconds())
	return capped{request, version}
}

func shareOut(response *kmsg.FetchResponse, asks []*ask) {
	byPartition := make(map[Partition]*ask, len(asks))
	for _, a := range asks {
		named := a.leader.Of
		if response.Version > LastByName {
			named.Topic = ""
		} else {
			named.ID = offsets.TopicID{}
		}
		byPartition[named] = a
	}
	for _, t := range response.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if a := byPartition[Partition{offsets.Partition{Topic: t.Topic, Number: p.Partition}, t.TopicID}]; a != nil {
				a.receive(p, len(asks) > 1)
			}
		}
	}
}

// receive copies the batches of a response that several asks share, or one slow task would keep all of it alive.
func (a *ask) receive(p *Fetched, shared bool) {
	if a.fetched, a.err = p, kerr.ErrorForCode(p.ErrorCode); a.err == nil && p.PreferredReadReplica >= 0 {
		a.leader.redirects.Store(true)
	}
	if shared && a.hasNews() {
		a.fetched = new(*p)
		a.fetched.RecordBatches = bytes.Clone(p.RecordBatches)
	}
}

func (a *ask) hasNews() bool {
	return a.err != nil || a.fetched != nil && (len(a.fetched.RecordBatches) > 0 || a.fetched.LastStableOffset > max(a.End, a.Offset))
}
