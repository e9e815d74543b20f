package txn

import (
	"context"
	"testing"
	"time"
)

func TestBatchesSettleAtWhatTheBrokersTakeInTime(t *testing.T) {
	for _, bytesPerSecond := range []int{50 * kib, mib, 10 * mib, 1000 * mib} {
		m := newMemory(1024 * mib)
		m.turns = make(chan struct{}, 2)
		for commit := range 20 {
			bytes := m.largeBatch()
			took, err := time.Duration(bytes)*time.Second/time.Duration(bytesPerSecond), error(nil)
			if took > TransactionTimeout {
				took, err = TransactionTimeout, context.DeadlineExceeded
			}
			if commit > 5 && err != nil {
				t.Errorf("at %d bytes a second, commit %d timed out with %d bytes", bytesPerSecond, commit, bytes)
			}
			m.learn(bytes, took, err)
		}
		if got, want := m.largeBatch(), min(bytesPerSecond, 90*mib); got < want || m.smallBatch() > got {
			t.Errorf("at %d bytes a second a batch has %d bytes, want at least %d", bytesPerSecond, got, want)
		}
	}
}
