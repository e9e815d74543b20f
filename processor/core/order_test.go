package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/order"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/processor/stored"
)

const bySequence = "order: {sequence: value.n}"

func TestSequenceHoldsEarlyRecordsAndDropsDuplicates(t *testing.T) {
	f := drive(t, bySequence)
	f.send("a", numbered(3, 2, 3, 6)...)
	f.wantOut()
	f.wantWait("a", stored.Gap, 3)
	if got := f.stage.Key("a").Missing; !slices.Equal(got, [][2]int64{{1, 1}, {4, 5}}) {
		t.Fatalf("missing %v", got)
	}
	f.must(f.driver.Restart())
	f.send("a", numbered(1, 1, 2, 5, 4)...)
	f.wantOut(1, 2, 3, 4, 5, 6)
	f.wantWait("a", stored.NotWaiting, 0)
	if got := f.stage.Totals().Duplicate; got != 3 {
		t.Fatalf("%d duplicates", got)
	}
}

func TestAConflictParksOnlyItsKeyUntilItIsCorrected(t *testing.T) {
	f := drive(t, bySequence)
	f.send("a", `{"n":1}`, `{"n":1,"other":true}`, `{"n":2}`)
	f.send("b", `{"n":1}`)
	f.wantLetters("conflict")
	f.wantOut(1, 1)
	f.wantWait("a", stored.Parked, 1)
	f.must(f.stage.Retry("a", []byte(`{"n":3}`)))
	f.wantOut(1, 1, 2, 3)
}

func TestRepeatsAreComparedAsFarBackAsIsRemembered(t *testing.T) {
	f := drive(t, bySequence)
	const last = order.Remembered + 100
	f.send("a", numbered(span(1, last)...)...)
	f.send("a", numbered(span(last-order.Remembered+1, last)...)...)
	f.wantLetters()
	f.send("a", numbered(1, 0, last+1)...)
	f.wantLetters("late", "late")
	f.wantOut(span(1, last+1)...)
}

func TestIdentityAndTrustedNumbers(t *testing.T) {
	for _, order := range []string{"identity: value.id", "repeats: drop"} {
		f := drive(t, "order: {sequence: value.n, first: any, "+order+"}")
		f.send("a", `{"n":"007","id":1}`, `{"n":7,"id":1,"resent":true}`, `{"n":9,"id":3}`, `{"n":9,"id":3,"resent":true}`, `{"n":8,"id":2}`)
		f.wantTopic("out", `{"n":"007","id":1}`, `{"n":8,"id":2}`, `{"n":9,"id":3}`)
		f.wantLetters()
	}
}

func TestUnreadableRecordsUseNoNumber(t *testing.T) {
	f := drive(t, bySequence)
	bad := []string{`{`, `{}`, `{"n":1.5}`, `{"n":-1}`, `{"n":99999999999999999999}`, `{"n":9223372036854775807}`}
	f.send("a", bad...)
	f.tombstone("a")
	f.must(f.driver.Send(processortest.Record{Value: []byte(`{"n":1}`)}))
	f.send(strings.Repeat("k", stored.MaxKeyBytes+1), `{"n":1}`)
	f.wantLetters(slices.Repeat([]string{"unreadable"}, len(bad)+3)...)
	if problem := header(f.stage.DeadLetters()[len(bad)], "eosproc.error"); !strings.Contains(problem, "source.tombstones") {
		t.Fatalf("the tombstone's error is %q", problem)
	}
	f.send("a", numbered(1)...)
	f.wantOut(1)
}

func TestABrokenBodyLeavesItsHeaderNumberFree(t *testing.T) {
	f := drive(t, "order: {sequence: headers.n}, steps: [{require: value.n > 0}]")
	for _, r := range [][2]string{{"1", `{"n":`}, {"2", `{"n":2}`}, {"1", `{"n":1}`}} {
		f.must(f.driver.Send(processortest.Record{Key: []byte("a"), Value: []byte(r[1]), Headers: []processortest.Header{{Key: "n", Value: []byte(r[0])}}}))
	}
	f.wantLetters("unreadable")
	f.wantOut(1, 2)
}

func TestGapsAreSkippedEachInItsOwnTime(t *testing.T) {
	f := drive(t, "order: {sequence: value.n, skip_gaps_after: 5m}")
	f.send("a", numbered(2, 1_000_000_000_000)...)
	f.wait(4 * time.Minute)
	f.send("a", numbered(1_000_000_000_002)...)
	f.must(f.driver.Restart())
	f.wait(59 * time.Second)
	f.wantOut()
	f.wait(time.Second)
	f.wantOut(2, 1_000_000_000_000)
	f.wait(4 * time.Minute)
	f.wantOut(2, 1_000_000_000_000, 1_000_000_000_002)
	f.send("a", numbered(1, 2, 1_000_000_000_001)...)
	f.wantLetters("late", "late")
}

func TestAFinishedKeyIsForgottenUnlessSomethingWaits(t *testing.T) {
	f := drive(t, "order: {sequence: value.n, last_when: value.n == 40, forget_after: 1d}")
	f.send("done", numbered(span(1, 40)...)...)
	f.send("waits", numbered(append(span(1, 40), 42)...)...)
	f.send("open", numbered(1)...)
	f.wait(24 * time.Hour)
	for key, known := range map[string]bool{"done": false, "waits": true, "open": true} {
		if f.stage.Key(key).Known != known {
			t.Errorf("key %s known: %v", key, !known)
		}
	}
}

func TestLatestReleasesOnlyWhatIsNewer(t *testing.T) {
	f := drive(t, "order: {latest: value.n, stale_topic: stale}, source: {topic: in, tombstones: pass}")
	f.send("a", `{"n":5}`, `{"n":5}`, `{"n":5,"other":1}`, `{"n":4}`)
	f.send("a", `{"n":10}`)
	f.tombstone("a")
	f.send("a", `{"n":9}`)
	f.tombstone("a") // of the stale record
	f.wantTopic("out", `{"n":5}`, `{"n":5,"other":1}`, `{"n":10}`, "")
	f.wantTopic("stale", `{"n":4}`, `{"n":9}`, "")
}

func TestLatestNeverReplaysAnOlderRecordAfterANewer(t *testing.T) {
	f := drive(t, "order: {latest: value.n}, steps: [{require: value.n != 1 or value.fixed}], dead_letter: {then: continue}")
	f.send("a", numbered(1, 2)...)
	command := f.stage.Key("a").Letters[0].Command(stored.Retry)
	command.Value = []byte(`{"n":1,"fixed":true}`)
	f.must(f.stage.Command(command))
	f.wantOut(2)
}

func TestAPassedTombstoneFollowsTheRecordsBeforeIt(t *testing.T) {
	f := drive(t, bySequence+", source: {topic: in, tombstones: pass}")
	f.send("a", numbered(2)...)
	f.tombstone("a")
	f.send("a", numbered(3, 1)...)
	f.wantTopic("out", `{"n":1}`, `{"n":2}`, "", `{"n":3}`)
}

func TestArrivalOrderParksOnAnUnreadableValueOnlyWhereJSONIsNeeded(t *testing.T) {
	opaque := drive(t, "")
	opaque.send("a", "\x00avro")
	opaque.tombstone("a")
	opaque.wantTopic("out", "\x00avro", "")

	f := drive(t, "steps: [{filter: value.n > 0}]")
	f.send("a", `{"n":1}`, `{`, `{"n":3}`)
	f.wantLetters("unreadable")
	f.wantOut(1)
	f.must(f.stage.Retry("a", []byte(`{"n":2}`)))
	f.wantOut(1, 2, 3)
}

func TestJunkNeverMakesALaterPositionStale(t *testing.T) {
	for _, latest := range []string{"value.n", `['"file"', -1.5, value.n]`} {
		f := drive(t, "order: {latest: "+latest+"}")
		junk := []string{`"N/A"`, `"12/31/2025 10:00"`, `"31.12.2025"`, `"Fri, 02 Jan 2026 00:00:00 GMT"`, `"Jan 2, 2026"`, `"Fri Jan 02 10:00:00 UTC 2026"`}
		f.send("a", numbered(1)...)
		for _, position := range junk {
			f.send("a", `{"n":`+position+`}`)
		}
		for _, position := range junk[1:] {
			f.send("new", `{"n":`+position+`}`)
		}
		f.send("a", numbered(2)...)
		f.wantOut(1, 2)
		f.wantLetters(slices.Repeat([]string{"unreadable"}, 2*len(junk)-1)...)
	}
}

func TestAnEmptyFieldIsNoKey(t *testing.T) {
	f := drive(t, "key: value.k")
	f.send("kafka", `{"k":""}`)
	f.wantLetters("unreadable")
}

func TestACorrectionKeepsTheKeyAndThePlace(t *testing.T) {
	for _, rule := range []string{"sequence", "latest"} {
		f := drive(t, "key: value.k, order: {"+rule+": value.n}, steps: [{require: value.ok}]")
		f.send("a", `{"k":"a","n":1}`, `{"k":"a","n":2,"ok":true}`)
		for _, wrong := range []string{`{"k":"a","n":2,"ok":true}`, `{"k":"b","n":1,"ok":true}`, `{"k":"a","ok":true}`, `oops`} {
			if err := f.stage.Retry("a", []byte(wrong)); err == nil {
				t.Fatalf("%s took %s", rule, wrong)
			}
		}
		f.must(f.stage.Retry("a", []byte(`{"k":"a","n":1,"ok":true}`)))
		f.wantTopic("out", `{"k":"a","n":1,"ok":true}`, `{"k":"a","n":2,"ok":true}`)
	}
}
