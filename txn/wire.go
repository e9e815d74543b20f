package txn

import (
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
	metrics stageMetrics
	fenced  atomic.Bool
	cause   atomic.Pointer[error]
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (w *wireWatch) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	switch request := kmsg.Key(key); request {
	case kmsg.InitProducerID:
		if w.fenced.Load() {
			w.cause.Store(new(fmt.Errorf("the client asked for a new producer epoch")))
		}
	case kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn:
		if err := e2e.Err(); err != nil {
			w.metrics.producerRetries.Inc()
			w.cause.Store(new(fmt.Errorf("the %s request got no reply, and may still arrive: %w", request.Name(), err)))
		}
	}
}

// doubt returns why no further transaction may end in this session, or nil.
func (w *wireWatch) doubt() error {
	if cause := w.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}
