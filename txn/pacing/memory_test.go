package pacing

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/eosproc/eosproc/txn/limits"
)

func TestBatchesSettleAtWhatTheBrokersTakeInTime(t *testing.T) {
	for _, bytesPerSecond := range []int{50 * kib, mib, 10 * mib, 1000 * mib} {
		m := NewMemory(1024*mib, 2)
		for commit := range 20 {
			bytes := m.LargeBatch()
			took, err := time.Duration(bytes)*time.Second/time.Duration(bytesPerSecond), error(nil)
			if took > limits.TransactionTimeout {
				took, err = limits.TransactionTimeout, context.DeadlineExceeded
			}
			if commit > 5 && err != nil {
				t.Errorf("at %d bytes a second, commit %d timed out with %d bytes", bytesPerSecond, commit, bytes)
			}
			m.Learn(bytes, took, err != nil)
		}
		if got, want := m.LargeBatch(), min(bytesPerSecond, 90*mib); got < want || m.SmallBatch() > got {
			t.Errorf("at %d bytes a second a batch has %d bytes, want at least %d", bytesPerSecond, got, want)
		}
	}
}

func TestNextBatchLimit(t *testing.T) {
	const limit, quick, usual, slow = 8 * mib, time.Second, 2 * time.Second, 3 * time.Second
	for name, c := range map[string]struct {
		bytes  int64
		took   time.Duration
		failed bool
		want   int64
	}{
		"a quick full batch doubles it":        {limit, quick, false, 2 * limit},
		"a quick small batch proves nothing":   {mib, quick, false, limit},
		"a quick failure is not about size":    {limit, quick, true, limit},
		"a batch that is just in time holds":   {limit, usual, false, limit},
		"a slow batch halves it":               {limit, slow, false, limit / 2},
		"a timeout cuts it to an eighth":       {limit, slow, true, limit / 8},
		"a slow earlier batch never raises it": {4 * limit, slow, false, limit},
		"it never falls below the least":       {0, slow, true, leastBatch},
	} {
		if got := nextBatchLimit(limit, c.bytes, c.took, c.failed); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestNoTaskUndoesAnothersShrinking(t *testing.T) {
	m := NewMemory(1024*mib, 2)
	otherTask := sync.OnceFunc(func() { m.Learn(mib, 2*slowCommit, false) })
	m.changeLimit(func(limit int64) int64 {
		otherTask()
		return limit
	})
	if got := m.LargeBatch(); got != mib/2 {
		t.Errorf("the limit is %d, want the %d that the other task learned", got, mib/2)
	}
}

func TestSharesOfMemory(t *testing.T) {
	for _, c := range []struct {
		totalMiB, cores, tasks                int
		permits, largeKiB, smallKiB, fetchKiB int
	}{
		{totalMiB: 64, cores: 8, tasks: 64, permits: 2, largeKiB: 6553, smallKiB: 128, fetchKiB: 128},
		{totalMiB: 1064, cores: 4, tasks: 10, permits: 4, largeKiB: 51200, smallKiB: 3072, fetchKiB: 3072},
		{totalMiB: 64064, cores: 2, tasks: 0, permits: 2, largeKiB: 131072, smallKiB: 4096, fetchKiB: 8192},
	} {
		m := NewMemory(int64(c.totalMiB)*mib, c.cores)
		m.AddTasks(int64(c.tasks))
		m.Learn(1024*mib, 0, false)
		got := c
		got.permits, got.largeKiB, got.smallKiB, got.fetchKiB = cap(m.LargeBatches), m.LargeBatch()/kib, m.SmallBatch()/kib, m.Fetch()/kib
		if got != c {
			t.Errorf("got %+v, want %+v", got, c)
		}
	}
}

func TestFetchesEndSoonAfterAWholeBatch(t *testing.T) {
	for _, c := range []struct{ batch, want int64 }{
		{batch: 1600, want: 312*1600 + 100},
		{batch: 320_000, want: 340_000},
		{batch: 800_000, want: 500_000},
	} {
		if got := FetchLimit(2_000_000, Fetched{Batches: 3, WireBytes: 3 * c.batch, MemoryBytes: 12 * c.batch}); got != c.want {
			t.Errorf("with batches of %d bytes a fetch asks for %d, want %d", c.batch, got, c.want)
		}
	}
}
