package pacing

import (
	"testing"
)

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
		m.BatchLimit.Learn(Commit{Bytes: 1024 * mib})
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
