package pacing

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
)

func TestNoLoadMakesTheSharesAddUpToMoreThanThereIs(t *testing.T) {
	for _, totalMiB := range []int{128, 256, 1024, 16384} {
		for _, tasks := range []int{1, 12, 256, 1000, 4096} {
			if (Demand{Tasks: tasks}).Check(int64(totalMiB)*mib) != nil {
				continue
			}
			m := NewMemory(int64(totalMiB)*mib, 8)
			m.AddStage(true, true, false, true).AddTasks(int64(tasks))
			m.AddStage(true)
			m.BatchLimit.Learn(Commit{Bytes: 1024 * mib})
			sum := programBytes + tasks*taskBytes + cap(m.LargeBatches)*m.LargeBatch()
			for _, pools := range m.Pools() {
				for _, pool := range pools {
					pool.Claim(nil).Set(pool.Usage().Size)
					sum += pool.Usage().Size
				}
			}
			if sum += int(m.Stores()) / 100 * m.StoresPercent(); sum > totalMiB*mib {
				t.Errorf("with %d MiB and %d tasks, everything at once takes %d MiB", totalMiB, tasks, sum/mib)
			}
		}
	}
}

func TestTheStoresMakeWayUntilThePeakIsForgotten(t *testing.T) {
	m := NewMemory(256*mib, 2)
	<-m.StoresMoved
	huge := m.Fetches.Claim(nil)
	huge.Set(m.Fetches.Usage().Size + int(m.Stores())/2)
	huge.Release()
	if got := m.StoresPercent(); got < 48 || got > 50 || len(m.StoresMoved) == 0 {
		t.Errorf("after a fetch took half of the stores' share, they may use %d%%, and were told %d times", got, len(m.StoresMoved))
	}
	if m.ForgetPeaks(); m.StoresPercent() != 100 {
		t.Errorf("once that is forgotten, they may use %d%%", m.StoresPercent())
	}
}

func named(t *testing.T, err error) int64 {
	t.Helper()
	found := regexp.MustCompile("et `memory: (\\d+)MiB` or more").FindStringSubmatch(fmt.Sprint(err))
	if found == nil {
		t.Fatalf("the error names no figure: %v", err)
	}
	n, _ := strconv.ParseInt(found[1], 10, 64)
	return n * mib
}

func TestTheFigureThatAnErrorNamesWouldDo(t *testing.T) {
	for _, d := range []Demand{{Tasks: 4096}, {Tasks: 12, Turn: 300*mib + 1}} {
		if least := named(t, d.Check(256*mib)); d.Check(least) != nil || d.Check(least-mib) == nil {
			t.Errorf("for %+v the error names %d MiB, which is not the least that does", d, least/mib)
		}
		if got := d.Calls(int64(d.MiBForCalls(77*mib, 3))*mib, 3); got < 77*mib || got > 78*mib {
			t.Errorf("for %+v the figure for 77 MiB of calls gives %d bytes", d, got)
		}
	}
	if err := NewMemory(named(t, NewMemory(256*mib, 2).CheckFetch(100*mib)), 2).CheckFetch(105 * mib); err != nil {
		t.Errorf("with the memory that the error named: %v", err)
	}
}

func TestTheDefaultHoldsThousandsOfTasksOrTheLargestRecords(t *testing.T) {
	for _, d := range []Demand{{Tasks: 2900}, {Tasks: 100, Turn: 10 * 90 * mib}} {
		if err := d.Check(1024 * mib); err != nil {
			t.Error(err)
		}
	}
}

func TestTheRoomForATurnRisesAtOnceAndFallsSlowly(t *testing.T) {
	s := NewMemory(256*mib, 2).AddStage(false)
	s.NoteTurn(mib)
	s.NoteTurn(kib)
	if s.NoteBatch(0); s.Turn() < mib/10*9 {
		t.Errorf("one light batch after a turn of 1 MiB, the room is %d", s.Turn())
	}
	for range 100 {
		s.NoteBatch(4 * kib)
	}
	if s.Turn() != 4*kib {
		t.Errorf("after many batches that went 4 KiB over, the room is %d", s.Turn())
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
