package changelog

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/fetch"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/pacing"
	"github.com/eosproc/eosproc/txn/topics"
)

// logOf returns a stage whose changelog has these records. KEY=VALUE sets an entry, KEY deletes it, and | is a barrier.
func logOf(t *testing.T, records string) *txntest.Rig {
	rig := txntest.New(t)
	for r := range strings.FieldsSeq(records) {
		switch key, value, sets := strings.Cut(r, "="); {
		case r == "|":
			rig.Write(rig.Rules.Changelog(), BarrierKey, nil)
		case sets:
			rig.Write(rig.Rules.Changelog(), []byte(key), state.EncodeValue([]byte(value)))
		default:
			rig.Write(rig.Rules.Changelog(), []byte(key), nil)
		}
	}
	return rig
}

// outcome is what a restore did, and what the store then held for the keys a, b and c.
type outcome struct {
	applied, position int64
	rebuilt           bool
	values            string
}

// restore follows a changelog into a state folder. To the store, all changelogs are the same topic.
func restore(t *testing.T, dir *state.Dir, log *txntest.Rig, barrier int64) (o outcome, err error) {
	described := &topics.Description{Topics: map[string]topics.Topic{
		log.Rules.Changelog(): {Settings: map[string]string{"delete.retention.ms": "86400000"}},
	}}
	set := brokers.New(log.Stage)
	defer set.Close()
	f := &Follower{Replay: fetch.Replayer{Brokers: set, Memory: pacing.NewMemory(128<<20, 2)}.Replay, Stage: log.Stage, Log: log.Log, Dir: dir, Progress: func(int64) {}}
	defer f.Close()
	if o.applied, err = f.Restore(t.Context(), described, barrier); err != nil {
		return o, err
	}
	o.position, o.rebuilt = f.Store().Position(), f.Rebuilt()
	for _, key := range []string{"a", "b", "c"} {
		o.values += cmp.Or(string(f.Store().Get([]byte(key))), "-")
	}
	return o, nil
}

func restores(t *testing.T, log *txntest.Rig, barrier int64, want outcome) {
	t.Helper()
	if got, err := restore(t, log.Dir, log, barrier); err != nil || got != want {
		t.Fatalf("up to offset %d: got %+v (%v), want %+v", barrier, got, err, want)
	}
}

func TestARestoreReadsOnlyWhatTheStoreLacks(t *testing.T) {
	log := logOf(t, "| a=1 b=2 | | a c=3 | b=9")
	restores(t, log, 0, outcome{0, 0, true, "---"})
	restores(t, log, 3, outcome{2, 3, true, "12-"})
	restores(t, log, 4, outcome{0, 3, false, "12-"})
	restores(t, log, 7, outcome{2, 7, false, "-23"})
}

func TestAChangelogThatLostRecordsIsFatalAndTheStoreIsKept(t *testing.T) {
	log := logOf(t, "a=1 b=2 c=3 |")
	restores(t, log, 3, outcome{3, 3, true, "123"})
	for records, want := range map[string]string{
		"a=1 |":             "ends at offset 1",
		"a=1 b=2 |":         "ends at offset 2",
		"a=1 b=2 c=4 a=5 |": "holds another record at offset 2",
		"a=1 b=2 c |":       "holds another record at offset 2",
		"a=1 b=2 | |":       "holds another record at offset 2",
	} {
		_, err := restore(t, log.Dir, logOf(t, records), int64(len(strings.Fields(records))-1))
		if !fault.Of(err).Stops() || !strings.Contains(err.Error(), want) {
			t.Errorf("with the changelog %q: got %v, want %q", records, err, want)
		}
	}
	restores(t, log, 3, outcome{0, 3, false, "123"})
}

func TestAStoreOlderThanTheChangelogIsRebuilt(t *testing.T) {
	log := logOf(t, "a=1 | a b=2 |")
	restores(t, log, 1, outcome{1, 1, true, "1--"})
	log.DeleteBelow(log.Rules.Changelog(), 3)
	if _, err := restore(t, log.Dir, log, 4); !errors.Is(err, ErrStoreTooOld) {
		t.Fatalf("got %v, want the store to be too old", err)
	}
	restores(t, log, 4, outcome{1, 4, true, "-2-"})
}
