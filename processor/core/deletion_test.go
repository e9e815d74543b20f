package core_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/stored"
)

// retryLetter retries the oldest open letter of a key.
func (f fixture) retryLetter(key string, change func(*stored.Command)) error {
	command := f.stage.Key(key).Letters[0].Command(stored.Retry)
	if change != nil {
		change(&command)
	}
	return f.stage.Command(command)
}

func (f fixture) wantRefusal(err error) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), "--force") {
		f.Fatalf("the retry gave %v, and out has %q", err, f.driver.Values("out"))
	}
}

func (e *edited) tombstone(key string) {
	e.Receive(decode.Plain(&record.Record{Topic: "in", Key: []byte(key)}))
	e.Flush()
}

func TestATombstoneAfterNumberZeroIsNoRepeat(t *testing.T) {
	for _, first := range []string{"0", "any"} {
		f := drive(t, processing+", order: {sequence: value.n, first: "+first+"}")
		f.tombstone("a")
		f.send("a", numbered(0)...)
		f.tombstone("a")
		f.wantRows("out", "a=null", `a={"n":0}`, "a=null")
	}
}

func TestOnlyARepeatMakesTheNextTombstoneOne(t *testing.T) {
	f := drive(t, bySequence+", "+passing+", dead_letter: {then: continue}")
	f.sendRow(1, null, 2)
	f.send("a", `{"n":1,"other":true}`)
	f.sendRow(null)
	f.wantRows("out", `a={"n":1}`, "a=null", `a={"n":2}`, "a=null")

	f = drive(t, bySequence+", "+passing)
	f.sendRow(1, null, 2, 1)
	f.send("a", "not JSON")
	f.sendRow(null)
	f.wantRows("out", `a={"n":1}`, "a=null", `a={"n":2}`, "a=null")
}

func TestARetriedLetterSaysNothingOfTheNextTombstone(t *testing.T) {
	f := drive(t, byLatest+", "+passing)
	f.sendRow(1, null, 2)
	f.send("a", "not JSON")
	f.must(f.retryLetter("a", func(c *stored.Command) { c.Value = []byte(`{"n":1}`) }))
	f.sendRow(null)
	f.wantRows("out", `a={"n":1}`, "a=null", `a={"n":2}`, "a=null")
}

func TestARetryBringsNoDeletedKeyBackUnasked(t *testing.T) {
	for _, order := range []string{byLatest, bySequence} {
		for _, before := range [][]int{{}, {1}, {1, null}} {
			f, corrected := drive(t, order+", "+processing), []byte(numbered(min(len(before), 1) + 1)[0])
			f.sendRow(before...)
			f.send("a", "not JSON")
			f.sendRow(null)
			f.wantRefusal(f.retryLetter("a", func(c *stored.Command) { c.Value = corrected }))
			f.must(f.retryLetter("a", func(c *stored.Command) { c.Value, c.Force = corrected, true }))

			f.sendRow(null)
			f.send("a", "not JSON") // this one came after the tombstone
			f.must(f.retryLetter("a", func(c *stored.Command) { c.Value = []byte(numbered(3)[0]) }))
		}
	}

	f := drive(t, byLatest+", "+passing+", steps: [{require: value.n > 1}], dead_letter: {then: continue}")
	f.sendRow(1, null)
	f.wantRefusal(f.retryLetter("a", nil))
}

func TestAKeyThatHadOnlyALetterAndATombstoneLeavesNothing(t *testing.T) {
	f := drive(t, byLatest+", "+passing)
	f.send("a", "not JSON")
	f.sendRow(null)
	f.must(f.stage.Command(f.stage.Key("a").Letters[0].Command(stored.Skip)))
	if f.stage.Key("a").Known {
		t.Error("the key is remembered")
	}
}

func TestAFailedTombstoneIsRetriedUnlessItsKeyHasGoneOn(t *testing.T) {
	var down bool
	flaky := processor.Handle("h", func(context.Context, *processor.Tx, *event) error {
		if down {
			return processor.Reject(errors.New("down"))
		}
		return nil
	})
	for _, before := range [][]int{{}, {1}} {
		for _, goesOn := range []bool{false, true} {
			f := drive(t, byLatest+", "+processing+", steps: [{handler: h}], dead_letter: {then: continue}", flaky)
			f.sendRow(before...)
			down = true
			f.sendRow(null)
			down = false
			want := numbered(before...)
			if goesOn {
				f.sendRow(2)
				want = append(want, numbered(2)...)
				f.wantRefusal(f.retryLetter("a", nil))
			}
			f.must(f.retryLetter("a", func(c *stored.Command) { c.Force = goesOn }))
			f.wantTopic("out", append(want, "")...)
		}
	}
}

func TestALateTombstoneDeletesItsOwnKeyWhenRetried(t *testing.T) {
	f := drive(t, byLatest+", "+passing+", key: value.id")
	f.send("row", `{"id":7,"n":3}`, `{"id":7,"n":2}`)
	f.tombstone("row")
	f.send("row", `{"id":8,"n":1}`)
	f.must(f.retryLetter("7", nil))
	f.wantRows("out", `7={"id":7,"n":3}`, `8={"id":8,"n":1}`, "7=null")
}

func TestALateTombstoneDeletesNoNewerRecordUnasked(t *testing.T) {
	f := drive(t, byLatest+", "+passing)
	f.sendRow(3, 2, null, 4)
	f.wantRefusal(f.retryLetter("a", nil))
}

func TestClearingAPositionClearsWhatItSaidOfTombstones(t *testing.T) {
	n := func(n int) string { return numbered(n)[0] }
	for _, clearing := range []stored.Command{
		{Action: stored.ClearPosition}, {Action: stored.ClearPosition, Key: []byte("a"), Position: "900"},
	} {
		start := func() *edited {
			e := &edited{T: t}
			e.start(byLatest + ", " + processing)
			e.send("a", n(900))
			e.tombstone("a")
			e.send("a", n(4))
			if err := e.obey(clearing); err != nil {
				t.Fatal(err)
			}
			e.want(0, n(900), "")
			return e
		}
		e := start()
		e.send("a", n(900))
		e.tombstone("a")
		e.want(0, n(900), "")

		e = start()
		e.send("a", n(5), n(4))
		e.tombstone("a")
		e.want(1, n(5))
	}
}

func TestAnEditOfLatestDropsNoTombstoneByAnEarlierPosition(t *testing.T) {
	const first, second, stale = `{"pos":900,"n":1}`, `{"pos":901,"n":3}`, `{"pos":4,"n":2}`
	e := &edited{T: t}
	e.start("order: {latest: value.pos}, " + passing)
	e.send("a", first)
	e.tombstone("a")
	e.start(byLatest + ", " + passing)
	e.send("a", second, stale)
	e.tombstone("a")
	e.want(1, first, "", second)
}

func TestTheCureForAnIncomparablePositionKeepsItsKeyDeleted(t *testing.T) {
	const short, long = `{"f":"log.999999"}`, `{"f":"log.1000000"}`
	e := &edited{T: t}
	e.start("order: {latest: value.f}, " + passing)
	e.send("a", short, long)
	e.tombstone("a")
	e.start("order: {latest: numbersIn(value.f)}, " + passing)
	for range 2 {
		if err := e.obey(e.Inspector().Key([]byte("a")).Letters[0].Command(stored.Retry)); err == nil {
			t.Error("the record was retried after its tombstone")
		}
		if err := e.obey(stored.Command{Action: stored.ClearPosition}); err != nil {
			t.Fatal(err)
		}
	}
	e.want(1, short, "")
}

func TestNoTimestampTakesARecordPastATombstoneThatWaitsForTheClock(t *testing.T) {
	e := &edited{T: t}
	e.start(skipsGaps + ", " + passing)
	for _, in := range []struct {
		value []byte
		at    int64
	}{{[]byte(`{"n":2}`), 1000}, {nil, 7000}, {[]byte(`{"n":3}`), 2000}} {
		e.ReceiveAt(decode.Plain(&record.Record{Topic: "in", Key: []byte("a"), Value: in.value}), clock.Arrival{Earliest: in.at, Latest: in.at})
		e.Flush()
	}
	e.SetClock(8000)
	e.Tick()
	e.Flush()
	e.want(0, `{"n":2}`, "", `{"n":3}`)
}

func TestADeletedRowsKafkaKeyIsForgottenInTime(t *testing.T) {
	const day = 24 * time.Hour
	e := &edited{T: t}
	e.start(passing + ", key: value.id")
	after := func(d time.Duration) {
		e.start(passing + ", key: value.id")
		e.SetTime(time.Unix(1e9, 0).Add(d))
		e.Tick()
		e.Flush()
	}
	e.send("kept", `{"id":1}`)
	entries := e.store.Len()
	for _, kafkaKey := range []string{"gone", "back"} {
		e.send(kafkaKey, `{"id":2}`)
		e.tombstone(kafkaKey)
	}
	e.send("back", `{"id":3}`)
	after(6 * day)
	e.tombstone("gone")
	after(12 * day)
	e.tombstone("gone")
	after(20 * day)
	if e.store.Len() != entries+1 {
		t.Errorf("%d entries are left, want %d", e.store.Len(), entries+1)
	}
	e.tombstone("kept")
	e.tombstone("back")
	e.want(0, `{"id":1}`, `{"id":2}`, "", `{"id":2}`, "", `{"id":3}`, "", "", "", "")
}
