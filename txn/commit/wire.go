package commit

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// wireWatch notices what franz-go would recover from by itself, and this design must not.
//
//   - A transactional request with no reply may still arrive. Under TV1 a late EndTxn would end the next
//     transaction halfway (KAFKA-17754). Fencing again makes it harmless.
//   - A second InitProducerId would take a new epoch without reading the changelog after it.
type wireWatch struct {
	retried func()
	// fenced is set once the producer has its first epoch.
	fenced atomic.Bool
	cause  atomic.Pointer[error]
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (w *wireWatch) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	switch request := kmsg.Key(key); request {
	case kmsg.InitProducerID:
		if w.fenced.Load() {
			w.cause.Store(new(errors.New("the client asked for a new producer epoch")))
		}
	case kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn:
		if err := e2e.Err(); err != nil {
			w.retried()
			w.cause.Store(new(fmt.Errorf("the %s request got no reply, and may still arrive: %w", request.Name(), err)))
		}
	}
}

// doubt returns why this producer may end no further transaction, or nil.
func (w *wireWatch) doubt() error {
	if cause := w.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// retryLog is a kgo.Logger that calls itself for each produce request that got a retriable error, such as
// NOT_ENOUGH_REPLICAS. franz-go has no hook for those, but logs why it then refreshes its metadata. Errors
// that share a refresh count once.
type retryLog func()

func (retryLog) Level() kgo.LogLevel { return kgo.LogLevelInfo }

func (retried retryLog) Log(_ kgo.LogLevel, _ string, fields ...any) {
	if len(fields) == 2 && fields[0] == "why" && fields[1] == "produce request had retry batches" {
		retried()
	}
}
