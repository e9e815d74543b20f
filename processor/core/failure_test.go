package core_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/processor/stored"
)

type event struct {
	N int `json:"n"`
}

const handled = bySequence + ", steps: [{handler: h}]"

// failing fails number 2 while *times is above zero.
func failing(times *int, how func() error) processor.Handler {
	return processor.Handle("h", func(_ context.Context, _ *processor.Tx, in event) error {
		if in.N != 2 || *times == 0 {
			return nil
		}
		*times--
		return how()
	})
}

func plainError() error { return errors.New("down") }

func TestARetryHoldsItsKeyAndSurvivesARestart(t *testing.T) {
	times := 2
	f := drive(t, handled, failing(&times, plainError))
	f.send("a", numbered(1, 2, 3, 4)...)
	f.send("b", numbered(1)...)
	f.wait(time.Second)
	f.must(f.driver.Restart())
	if story := f.stage.Key("a"); story.Attempts != 2 || *story.Expected != 2 || story.LastError != "step h: down" {
		t.Fatalf("%+v", story)
	}
	f.wait(5*time.Second - time.Millisecond)
	f.wantOut(1, 1)
	f.wait(time.Millisecond)
	f.wantOut(1, 1, 2, 3, 4)
}

func TestAnExhaustedRecordParksItsKeyAndTakesEffectOnce(t *testing.T) {
	times := 6
	f := drive(t, handled, failing(&times, func() error { panic("boom") }))
	f.send("a", numbered(1, 2, 3, 4)...)
	f.wait(time.Hour)
	f.send("a", numbered(2)...)
	f.wantLetters("exhausted")
	f.wantWait("a", stored.Parked, 2)
	letter := f.stage.DeadLetters()[0]
	if header(letter, "eosproc.attempts") != "6" || !strings.Contains(header(letter, "eosproc.error"), "panic: boom") {
		t.Fatalf("%q", letter.Headers)
	}
	command := f.stage.Key("a").Letters[0].Command(stored.Retry)
	f.must(f.stage.Command(command))
	if err := f.stage.Command(command); err == nil {
		t.Fatal("a closed letter was retried")
	}
	f.wantOut(1, 2, 3, 4)
}

func TestPostponingSpendsNoAttempt(t *testing.T) {
	times := 100
	f := drive(t, handled, failing(&times, func() error { return processor.Postpone(plainError(), time.Second) }))
	f.send("a", numbered(1, 2)...)
	f.wait(100 * time.Second)
	f.wantOut(1, 2)
}

func TestSkipEndsEachKindOfWait(t *testing.T) {
	times := 2
	f := drive(t, handled, failing(&times, func() error {
		if times == 0 {
			return processor.Reject(plainError())
		}
		return plainError()
	}))
	f.send("retrying", numbered(1, 2, 3)...)
	f.send("parked", numbered(1, 2, 3)...)
	f.send("gap", numbered(3, 5)...)
	story := f.stage.Key("gap")
	for _, key := range []string{"retrying", "parked", "gap"} {
		f.must(f.stage.Skip(key))
	}
	if err := f.stage.Command(story.Commands(stored.Skip)[0]); err == nil {
		t.Fatal("one command skipped two gaps")
	}
	f.wantOut(1, 1, 3, 3, 3)
	if open := f.stage.Totals().OpenLetters; open != 0 {
		t.Fatalf("%d letters are open", open)
	}
}

func TestAFailureLeavesNoStateAndNoOutput(t *testing.T) {
	count, side := processor.NewState[int]("count"), processor.NewOutput[event]("side")
	f := drive(t, bySequence+`, steps: [{dedupe: {id: value.n, for: 1h}}, {map: {x: 1}}, {handler: h}, {require: value.n != 2}],
  sinks: [{topic: side, when: false}], dead_letter: {then: continue}`,
		processor.Handle("h", func(_ context.Context, tx *processor.Tx, in event) error {
			count.Set(tx, count.Get(tx)+1)
			side.Emit(tx, tx.Key(), in)
			return nil
		}))
	f.send("a", numbered(1, 2, 3)...)
	f.wantTopic("side", numbered(1, 3)...)
	if got := string(f.stage.Key("a").State["count"]); got != "2" {
		t.Fatalf("count is %s", got)
	}
	if got := string(f.stage.DeadLetters()[0].Value); got != `{"n":2}` {
		t.Fatalf("the letter holds %s", got)
	}
}

func TestDedupeForgetsAnIDAfterItsTime(t *testing.T) {
	f := drive(t, "steps: [{dedupe: {id: value.n, for: 1h}}]")
	f.send("a", numbered(1, 1)...)
	f.send("b", numbered(1)...)
	f.wait(time.Hour - time.Millisecond)
	f.send("a", numbered(1)...)
	f.wantOut(1, 1)
	f.wait(time.Millisecond)
	f.send("a", numbered(1)...)
	f.wait(time.Minute)
	f.send("a", numbered(1)...)
	f.wantOut(1, 1, 1)
}

func TestIdempotencyKeysFollowTheEventAlone(t *testing.T) {
	var keys []string
	note := processor.Handle("h", func(_ context.Context, tx *processor.Tx, _ []byte) error {
		if keys = append(keys, tx.IdempotencyKey()); tx.Attempt() == 1 {
			return plainError()
		}
		return nil
	})
	for _, sent := range [][]int{{1, 2}, {2, 2, 1}} {
		f := drive(t, handled, note)
		f.send("a", numbered(sent...)...)
		f.wait(time.Minute)
	}
	// Services store these, so they may never change.
	const one, two = "d7a5e95384b7cfb1d7e1d213eed43a87", "e0edcf058df70f6a564d42556189b470"
	if want := []string{one, one, two, two, one, one, two, two}; !slices.Equal(keys, want) {
		t.Fatalf("keys are %q, want %q", keys, want)
	}
}

func TestWhatIsTooLargeParksItsKey(t *testing.T) {
	huge := strings.Repeat("x", 9<<20)
	text := processor.NewState[string]("text")
	f := drive(t, "steps: [{handler: h}]", processor.Handle("h", func(_ context.Context, tx *processor.Tx, _ []byte) error {
		switch tx.Key() {
		case "state":
			text.Set(tx, huge)
		case "output":
			tx.SetValue([]byte(huge))
		}
		return nil
	}))
	f.send("state", "1", "2")
	f.send("output", "1", "2")
	f.send("input", huge, "2")
	f.wantLetters("too-large", "too-large", "too-large")
	f.wantTopic("out")
	if err := f.stage.Retry("input", nil); err == nil {
		t.Fatal("a record that was not kept was retried")
	}
	f.must(f.stage.Retry("input", []byte("1")))
	f.wantTopic("out", "1", "2")
}

func TestHeadersSurviveTheStashUnlessTheyDescribeAReplacedValue(t *testing.T) {
	f := drive(t, bySequence+", sinks: [{topic: out}, {topic: new, value: {m: value.n}, headers: {empty: 'null', n: value.n}}]")
	headers := []processortest.Header{{Key: "__TypeId__", Value: []byte("T")}, {Key: "x"}, {Key: "x", Value: []byte("2")}, {Key: "empty", Value: []byte{}}}
	f.must(f.driver.Send(processortest.Record{Key: []byte("a"), Value: []byte(`{"n":2}`), Headers: headers, Timestamp: 7}))
	f.send("a", numbered(1)...)
	equal := func(a, b processortest.Header) bool {
		return a.Key == b.Key && string(a.Value) == string(b.Value) && (a.Value == nil) == (b.Value == nil)
	}
	if got := f.driver.Topic("out")[1]; !slices.EqualFunc(got.Headers, headers, equal) || got.Timestamp != 7 {
		t.Fatalf("%+v", got)
	}
	want := []processortest.Header{headers[1], headers[2], {Key: "n", Value: []byte("2")}}
	if got := f.driver.Topic("new")[1].Headers; !slices.EqualFunc(got, want, equal) {
		t.Fatalf("%q", got)
	}
}

func TestADeadLetterNeverShowsAVariable(t *testing.T) {
	t.Setenv("TOKEN", "s3cret")
	f := drive(t, `steps: [{require: 'headers.token == "${TOKEN}"'}]`)
	f.send("a", "{}")
	f.wantLetters("rejected")
	if problem := header(f.stage.DeadLetters()[0], "eosproc.error"); !strings.Contains(problem, "${TOKEN}") || strings.Contains(problem, "s3cret") {
		t.Fatal(problem)
	}
}
