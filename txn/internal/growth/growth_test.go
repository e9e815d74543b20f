package growth

import (
	"cmp"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/journal"
)

func grow(t *testing.T, rig *txntest.Rig) {
	added, err := rig.Admin.CreatePartitions(t.Context(), 1, "in")
	txntest.Must(t, cmp.Or(err, added.Error()))
}

func TestTasksShareAnAnswerThatIsRecentEnough(t *testing.T) {
	rig, began := txntest.New(t), time.Now()
	probe := NewProbe(rig.Stage)
	for i, task := range []struct {
		earliest   time.Time
		partitions int32
	}{{began, 1}, {began, 1}, {began.Add(time.Hour), 3}} {
		found, err := probe.since(task.earliest)
		if txntest.Must(t, err); found.Topics["in"].Partitions != task.partitions {
			t.Errorf("task %d hears of %d partitions, want %d", i, found.Topics["in"].Partitions, task.partitions)
		}
		grow(t, rig)
	}
}

func TestOnlyANewStrayLeadsToAGrowth(t *testing.T) {
	rig, now := txntest.New(t), time.Now()
	d := NewDetector(NewProbe(rig.Stage), &journal.Agreement{Widths: map[string]int32{"in": 1}}, stored.Totals{})
	finds := func(want bool, strays int64, after time.Duration) {
		t.Helper()
		if grown, err := d.Check(stored.Totals{Received: strays}, now.Add(after)); err != nil || grown != want {
			t.Errorf("with %d strays after %v: got %v (%v), want %v", strays, after, grown, err, want)
		}
	}
	finds(false, 1, 0)
	grow(t, rig)
	finds(false, 2, time.Millisecond)
	finds(false, 1, time.Hour)
	finds(true, 2, time.Hour)
}
