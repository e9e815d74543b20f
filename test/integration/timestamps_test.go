//go:build unix

package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const originalTimestamp = "eosproc.original-timestamp"

func stamped(r *kgo.Record, at time.Time) *kgo.Record {
	r.Timestamp = at.Truncate(time.Millisecond)
	return r
}

// restamped is what a sink holds of an input whose timestamp it would not keep.
func restamped(input *kgo.Record) *kgo.Record {
	return withHeaders(kgo.KeySliceRecord(input.Key, input.Value), originalTimestamp, fmt.Sprint(input.Timestamp.UnixMilli()))
}

func TestOldOutputsAreRestampedAndLaterStagesSeeTheirTime(t *testing.T) {
	s := newScene(t, `
  - name: seq
    source: {topic: @in}
    order: {latest: value.sequenceNo, stale_topic: @stale}
    sinks: [{topic: @out}]
  - name: next
    source: {topic: @out}
    sinks:
      - {topic: @times, value: timestamp}
      - {topic: @archive}
`)
	s.create("in", 1, "retention.ms=-1")
	s.create("archive", 1, "retention.ms=-1")
	began := time.Now().Truncate(time.Millisecond)
	old, stale := stamped(event("a", 2), began.AddDate(0, 0, -30)), stamped(event("a", 1), began.AddDate(0, 0, -31))
	fresh := stamped(event("a", 3), began.Add(-time.Minute))
	s.send("in", old, stale, fresh)
	s.start("a")

	out := s.expect("out", restamped(old), fresh)
	if copied := s.expect("stale", restamped(stale)); out[0].Timestamp.Before(began) || copied[0].Timestamp.Before(began) {
		t.Errorf("old records were written with the times %v and %v", out[0].Timestamp, copied[0].Timestamp)
	}
	if !out[1].Timestamp.Equal(fresh.Timestamp) {
		t.Errorf("a fresh record has the time %v, want %v", out[1].Timestamp, fresh.Timestamp)
	}
	timeOf := func(r *kgo.Record) *kgo.Record {
		return stamped(kgo.KeyStringRecord("a", fmt.Sprint(r.Timestamp.UnixMilli())), r.Timestamp)
	}
	s.expect("times", restamped(timeOf(old)), timeOf(fresh))
	if kept := s.expect("archive", old, fresh)[0].Timestamp; !kept.Equal(old.Timestamp) {
		t.Errorf("a sink with no retention has the time %v, want %v", kept, old.Timestamp)
	}
}

func TestTimesThatASinkRefusesAreRestamped(t *testing.T) {
	needApache(t)
	s := newScene(t, relay)
	s.create("in", 1, "retention.ms=-1", "message.timestamp.after.max.ms=86400000")
	s.create("out", 1, "retention.ms=-1", "message.timestamp.before.max.ms=3600000", "message.timestamp.after.max.ms=3600000")
	old, ahead := stamped(event("a", 1), time.Now().Add(-2*time.Hour)), stamped(event("a", 2), time.Now().Add(2*time.Hour))
	absent, recent := stamped(event("a", 3), time.UnixMilli(-1)), stamped(event("a", 4), time.Now().Add(-10*time.Minute))
	for _, r := range []*kgo.Record{old, ahead, absent, recent} {
		s.send("in", r)
	}
	s.start("a")
	want := []*kgo.Record{restamped(old), restamped(ahead), restamped(absent), recent}
	s.expect("out", want...)

	// The stage learns of a new limit from the broker's error, if it has not read it by then.
	s.configure("out", "message.timestamp.before.max.ms", "60000")
	s.eventually(func() error {
		if s.sendWith(s.client, "out", stamped(event("probe", 1), recent.Timestamp)) == nil {
			want = append(want, event("probe", 1))
			return fmt.Errorf("out still takes a record of %v", recent.Timestamp)
		}
		return nil
	})
	tooOld := stamped(event("a", 5), recent.Timestamp)
	s.send("in", tooOld)
	s.expect("out", append(want, restamped(tooOld))...)
}
