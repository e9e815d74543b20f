package brokers

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/txn/internal/txntest"
)

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// answerEmpty has the broker answer with no records and no error, each fetch of that version or a later one.
func answerEmpty(rig *txntest.Rig, fromVersion int16, follower int32) {
	rig.Broker.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		rig.Broker.KeepControl()
		topic, response := r.(*kmsg.FetchRequest).Topics[0], r.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []Fetched{{PreferredReadReplica: follower}}}}
		return response, nil, r.GetVersion() >= fromVersion
	})
}

func TestAWaitEndsAtALeaderThatDoesNotKnowThatItWasReplaced(t *testing.T) {
	rig := txntest.New(t)
	s := newSet(t, rig.Stage)
	replaced := leaderOf(t, s, "in", 0)
	answerEmpty(rig, 0, -1)
	rig.Broker.ShufflePartitionLeaders()
	s.Relearn(t.Context())
	if _, err := replaced.Await(patiently(t), Want{Bytes: 1000}); !errors.Is(err, kerr.NotLeaderForPartition) {
		t.Errorf("the wait ended with: %v", err)
	}
}

func TestOlderLeadersAreBelievedOnlyOnceNoBrokerTellsOfTheNewer(t *testing.T) {
	rig := txntest.New(t)
	s := newSet(t, rig.Stage)
	older, epoch := s.leaders.Load(), leaderOf(t, s, "in", 0).Epoch
	rig.Broker.ShufflePartitionLeaders()
	s.Relearn(t.Context())
	if s.Learn(older); leaderOf(t, s, "in", 0).Epoch == epoch {
		t.Error("a broker that has not heard of the election was believed")
	}
	s.learned = s.learned.Add(-mostDoubt)
	if s.Learn(older); leaderOf(t, s, "in", 0).Epoch != epoch {
		t.Error("a cluster that has gone back is never believed")
	}
}

func TestALeaderThatNamesAFollowerIsStillRead(t *testing.T) {
	rig := txntest.New(t)
	rig.Write("in", nil, nil)
	answerEmpty(rig, 11, 1)
	fetched, err := leaderOf(t, newSet(t, rig.Stage), "in", 0).Await(patiently(t), Want{Bytes: 1000})
	if err != nil || len(fetched.RecordBatches) == 0 {
		t.Errorf("the wait brought no record, and ended with: %v", err)
	}
}

func TestTwoCursorsOfOnePartitionEachGetTheirOwnAnswer(t *testing.T) {
	rig := txntest.New(t)
	rig.Write("in", nil, nil)
	leader, ctx := leaderOf(t, newSet(t, rig.Stage), "in", 0), patiently(t)
	asking := func(offset int64) *ask {
		return &ask{Want: Want{Offset: offset, Bytes: 1000, End: 1}, leader: leader, ctx: ctx, done: make(chan struct{})}
	}
	behind := asking(0)
	leader.watch.queued = []*ask{behind}
	leader.watch.add(asking(1))
	select {
	case <-behind.done:
	case <-ctx.Done():
		t.Error("the cursor at the end keeps the other from its record")
	}
}
