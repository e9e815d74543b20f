//go:build unix

package integration

import (
	"context"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/proxy"
)

// holdSecondCommit returns a counter whose second event's EndTxn is waiting in the proxy.
func holdSecondCommit(t *testing.T) (*scene, context.Context, *proxy.Held) {
	s := newScene(t, counter)
	s.kafka = "brokers: " + strings.Join(wire.Addrs(0), ",")
	s.startCounting()
	trap := wire.Arm(func(r proxy.Request) bool { return r.Key == kmsg.EndTxn && r.Transaction == s.transactionalID() })
	s.send("in", event("a", 2))
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	t.Cleanup(cancel)
	end, err := trap.Wait(ctx)
	s.must(err)
	t.Cleanup(end.Drop)
	return s, ctx, end
}

func TestTrapLostEndTxn(t *testing.T) {
	needApache(t)
	s, _, end := holdSecondCommit(t)
	end.Drop()
	s.count(3)
}

func TestTrapLostEndTxnReply(t *testing.T) {
	needApache(t)
	for name, fence := range map[string]bool{"retried": false, "fenced before the retry": true} {
		t.Run(name, func(t *testing.T) {
			s, ctx, end := holdSecondCommit(t)
			_, err := end.Deliver(ctx)
			s.must(err)
			if fence {
				s.eventually(s.initProducer)
			}
			end.Drop()
			s.count(3)
		})
	}
}

// KAFKA-17754. Under TV1 the broker accepts the late request unless the task has taken a new epoch.
func TestTrapLateEndTxnCannotEndTheNextTransaction(t *testing.T) {
	needApache(t)
	for name, deliver := range map[string]func(context.Context, *proxy.Held, kmsg.Key) (string, error){
		"delayed": wire.Delay, "replayed": wire.Replay,
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx, end := holdSecondCommit(t)
			s.send("in", event("a", 3))
			answer, err := deliver(ctx, end, kmsg.TxnOffsetCommit)
			s.must(err)
			if t.Log("the broker answered", answer); answer == proxy.Accepted {
				t.Error("the late EndTxn ended the next transaction halfway")
			}
			s.count(4)
		})
	}
}

// initProducer fences the task, as a new owner would.
func (s *scene) initProducer() error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = new(s.transactionalID()), 10_000
	response, err := request.RequestWith(s.ctx, s.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// raiseEpoch keeps many requests under way. Any that fail are made up for in the next round.
func (s *scene) raiseEpoch(target int16) (state kadm.DescribedTransaction) {
	s.Helper()
	for state = s.transaction(); state.ProducerEpoch < target; state = s.transaction() {
		s.eventually(s.initProducer)
		var requests sync.WaitGroup
		for range min(target-state.ProducerEpoch-1, 256) {
			requests.Go(func() { _ = s.initProducer() })
		}
		requests.Wait()
	}
	return state
}

// Under TV2 a commit crosses the last epoch, and under TV1 a restart does.
func TestTrapEpochRollover(t *testing.T) {
	needFullScale(t, "takes 32,760 round trips")
	s := newScene(t, counter)
	s.startCounting().stop()
	before := s.raiseEpoch(math.MaxInt16 - 7)
	nth := 1
	for restarts := 0; s.transaction().ProducerID == before.ProducerID; restarts++ {
		if restarts == 8 {
			t.Fatalf("the producer id has not changed: %+v", s.transaction())
		}
		in := s.start("a")
		for range 6 {
			nth++
			s.count(nth)
		}
		in.stop()
	}
	s.start("b")
	s.count(nth + 1)
}
