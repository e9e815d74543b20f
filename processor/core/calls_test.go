package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
	"github.com/eosproc/eosproc/topology"
)

// keyed is a handler that uses its idempotency key, and returns the next of its errors.
type keyed struct {
	keys   []string
	errors []error
}

func (k *keyed) handler(name string) processor.Handler {
	return processor.Handle(name, func(_ context.Context, tx *processor.Tx, _ []byte) (err error) {
		if k.keys = append(k.keys, tx.IdempotencyKey()); len(k.errors) > 0 {
			err, k.errors = k.errors[0], k.errors[1:]
		}
		return err
	})
}

// pattern spells each different key as the next letter of the alphabet.
func pattern(keys []string) (letters string) {
	var seen []string
	for _, key := range keys {
		if !slices.Contains(seen, key) {
			seen = append(seen, key)
		}
		letters += string(rune('a' + slices.Index(seen, key)))
	}
	return letters
}

func TestAHandlerThatCalledIsNotRunAgainForALaterStep(t *testing.T) {
	for _, concurrency := range []int{0, 64} {
		runs, count := 0, processor.NewState[int]("count")
		charge := processor.Handle("charge", func(_ context.Context, tx *processor.Tx, _ []byte) error {
			runs++
			count.Set(tx, 0)
			count.Set(tx, 41)
			tx.SetValue([]byte(`{"paid":true}`))
			tx.Emit("receipts", tx.Key(), fmt.Append(nil, len(tx.IdempotencyKey())))
			return nil
		})
		ship := keyed{errors: []error{plainError(), plainError()}}
		f := drive(t, fmt.Sprintf(`steps: [{set: {first: 1}}, {handler: charge, concurrency: %d}, {set: {count: state.count + state.first}}, {handler: ship}],
  sinks: [{topic: out, value: "[value.paid, state.count]"}, {topic: receipts, when: false}]`, concurrency), charge, ship.handler("ship"))
		f.send("a", "{}")
		f.must(f.driver.Restart())
		f.wait(time.Minute)
		f.wantTopic("out", "[true,42]")
		f.wantTopic("receipts", "32")
		if runs != 1 {
			t.Errorf("the handler ran %d times", runs)
		}
	}
}

func TestAHandlersKeyChangesOnlyAfterItsOwnRefusal(t *testing.T) {
	rejected := processor.Reject(plainError())
	for name, c := range map[string]struct {
		charge, ship []error
		want         string // the keys of charge and of ship, over two corrections
	}{
		"ship is refused":            {nil, []error{rejected, rejected}, "aaa abc"},
		"ship fails, and is refused": {nil, []error{plainError(), rejected}, "aaa aaa"},
		"charge is refused":          {[]error{rejected}, []error{plainError()}, "abb aa"},
		"charge is refused too late": {[]error{nil, rejected}, []error{rejected}, "aaa ab"},
	} {
		charge, ship := keyed{errors: c.charge}, keyed{errors: c.ship}
		f := drive(t, bySequence+", retry: [], steps: [{handler: charge}, {handler: ship}]", charge.handler("charge"), ship.handler("ship"))
		f.send("a", `{"n":1}`)
		f.must(f.stage.Retry("a", []byte(`{"n":1,"v":2}`)))
		f.must(f.stage.Retry("a", []byte(`{"n":1,"v":3}`)))
		if got := pattern(charge.keys) + " " + pattern(ship.keys); got != c.want {
			t.Errorf("%s: the keys are %s, want %s", name, got, c.want)
		}
	}
}

func TestRunningAnOldHandlerAgainNeedsForce(t *testing.T) {
	var charge keyed
	f := drive(t, "steps: [{handler: charge}, {require: value.ok == true}]", charge.handler("charge"))
	f.send("a", "{}")
	f.wait(25 * time.Hour)
	f.must(f.stage.Retry("a", nil))
	fixed := []byte(`{"ok":true}`)
	if err := f.stage.Retry("a", fixed); err == nil || len(charge.keys) != 1 {
		t.Fatalf("the correction gave %v, and the handler ran %d times", err, len(charge.keys))
	}
	f.must(f.stage.RetryWith("a", processortest.RetryFlags{Value: fixed, Force: true}))
	f.wantTopic("out", string(fixed))
}

// bare is one task with no driver, for what depends on its layout. It answers the stage's calls with 200.
type bare struct {
	*core.Processor
	t      *testing.T
	rules  *core.Rules
	layout core.Layout
	store  memstore.Store
	keys   map[string][]string // by path
}

var bareTime = time.Unix(1e9, 0)

func newBare(t *testing.T, settings string, layout core.Layout) *bare {
	b := &bare{t: t, layout: layout, keys: map[string][]string{}}
	opts := topology.Options{Transport: b, Offline: true, Handlers: []processor.Handler{new(keyed).handler("h")}}
	plan, err := topology.Parse("t.yaml", []byte(stageYAML(settings+", source: {topic: in, start: earliest}")), opts)
	if err != nil {
		t.Fatal(err)
	}
	b.rules, b.layout.Homes, b.layout.Topics = plan.Stages[0].Rules, 1, map[string]sinks.Topic{}
	for _, topic := range b.rules.Written() {
		b.layout.Topics[topic] = sinks.Topic{Partitions: 1, MaxBytes: 1 << 20}
	}
	b.open(b.rules, stored.Totals{})
	return b
}

func (b *bare) open(rules *core.Rules, totals stored.Totals) {
	b.Processor = core.New(rules, b.layout, &b.store, outputs{}, totals)
	b.SetTime(bareTime)
}

func (b *bare) RoundTrip(r *http.Request) (*http.Response, error) {
	b.keys[r.URL.Path] = append(b.keys[r.URL.Path], r.Header.Get("Idempotency-Key"))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func (b *bare) receive(partition int32, offset int64, value string) {
	b.Receive(decode.Plain(&record.Record{Topic: "in", Partition: partition, Offset: offset, Timestamp: 1767225600000, Key: []byte("a"), Value: []byte(value)}))
}

func (b *bare) runJobs() {
	for b.OpenJobs() > 0 {
		job := b.Jobs()[0]
		job.Run(b.t.Context())
		b.Resume(job)
	}
	b.Flush()
}

const (
	twoCalls   = "steps: [{name: charge, call: {url: 'http://p/charge'}}, {name: ship, call: {url: 'http://p/ship'}}]"
	forgetting = "order: {sequence: value.n, repeats: drop, last_when: value.n == 9, forget_after: 1h}"
)

var allFormat1 = core.Layout{Format1: offsets.NewSet(offsets.Range{Topic: "in", To: 100})}

// The keys are those that the first release sent for this record.
func TestARecordThatFormat1MayHaveReadKeepsItsKey(t *testing.T) {
	for order, want := range map[string]string{
		"order: {latest: value.n}": "602fa0fe0d944eb4cb960e4d2eac32b7",
		"key: value.ref":           "a01da802edea01462efe9ea987bfce1f",
		bySequence:                 "79ca9440cd2a8108c5c23ef757932e25",
		forgetting:                 "b68f65b7a93a1491eb824979c120bb6e",
		"order: {sequence: value.n, identity: value.ref}": "69ba9059dd1961f09028006b4555915d",
	} {
		b := newBare(t, order+", "+twoCalls, allFormat1)
		b.receive(0, 0, `{"n":1,"ref":{"z":1.0,"a":2}}`)
		if b.runJobs(); !slices.Equal(b.keys["/charge"], []string{want}) {
			t.Errorf("%s: the keys are %q, want %s", order, b.keys["/charge"], want)
		}
	}
}

func TestAFailureThatFormat1StoredKeepsTheKeysOfWhatMayHaveSucceeded(t *testing.T) {
	rejected := processor.Reject(errors.New("http://p answered 422"))
	for name, c := range map[string]struct {
		order   string
		failure error
		after   time.Duration
		want    string // the keys of ship, without a correction and with one
	}{
		"rejected":                       {bySequence, rejected, time.Hour, "ab"},
		"rejected at once, with no rule": {"retry: []", rejected, 0, "ab"},
		"maybe corrected, with no rule":  {"retry: []", rejected, time.Hour, "aa"},
		"exhausted":                      {bySequence + ", retry: []", plainError(), 0, "aa"},
		"retrying":                       {bySequence, plainError(), 0, "aa"},
	} {
		var charges, ships []string
		for _, value := range [][]byte{nil, []byte(`{"n":1,"fixed":true}`)} {
			b := newBare(t, c.order+", "+twoCalls, allFormat1)
			released := *b.rules
			released.Steps = slices.Clone(released.Steps) // whose calls left no notes
			released.Steps[0].Runner = turn.NewRunner(released.Steps[0].Effects(), func(context.Context, *turn.Tx) error { return nil })
			released.Steps[1].Runner = turn.NewRunner(released.Steps[1].Effects(), func(context.Context, *turn.Tx) error { return c.failure })
			b.open(&released, stored.Totals{})
			b.receive(0, 0, `{"n":1}`)
			b.SetTime(bareTime.Add(c.after))
			b.runJobs()

			b.open(b.rules, b.Totals())
			story := b.Inspector().Key([]byte("a"))
			command := story.Commands(stored.Retry)[0]
			command.Value = value
			b.Deliver(&record.Record{Value: command.Encode()})
			b.runJobs()
			charges, ships = append(charges, b.keys["/charge"]...), append(ships, b.keys["/ship"]...)
		}
		if pattern(charges) != "aa" || pattern(ships) != c.want {
			t.Errorf("%s: the keys are %s and %s, want aa and %s", name, pattern(charges), pattern(ships), c.want)
		}
	}
}

func TestAJobWaitsForACommitOnlyWhereACrashCouldChangeItsRequest(t *testing.T) {
	const call, dedupe, count = "{call: {url: 'http://p'}}", "{dedupe: {id: value.n}}", "{set: {n: value.n}}"
	for settings, want := range map[string]string{ // which wait: a record of the only source, a stray, one of several sources
		"steps: [" + call + "]":                                  "---",
		"steps: [{handler: h}]":                                  "---",
		"steps: [" + call + ", " + count + "]":                   "-ww",
		"steps: [" + dedupe + ", {handler: h}]":                  "-ww",
		"steps: [{handler: h}, " + dedupe + "]":                  "---",
		"order: {latest: value.n}, steps: [" + call + "]":        "-ww",
		bySequence + ", steps: [" + dedupe + ", " + call + "]":   "-ww",
		"order: {sequence: value.n, repeats: drop}, " + twoCalls: "-ww",
		forgetting + ", " + twoCalls:                             "www",
	} {
		got := ""
		for input := range int32(3) {
			b := newBare(t, settings, core.Layout{SeveralSources: input == 2})
			b.receive(input%2, 0, `{"n":1,"ref":1}`)
			job := b.Jobs()[0]
			var awaited []core.Commit
			for range 3 {
				awaited = append(awaited, b.Awaits(job))
				b.Flush()
			}
			switch {
			case slices.Equal(awaited, []core.Commit{core.OpenBatch, core.FlushedBatch, core.NoCommit}):
				got += "w"
			case slices.Max(awaited) == core.NoCommit:
				got += "-"
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

func TestRecordsThatAreCommittedInTheStashWaitForNoFurtherCommit(t *testing.T) {
	b := newBare(t, forgetting+", steps: [{handler: h}]", core.Layout{})
	b.receive(0, 0, `{"n":2}`)
	b.Flush()
	b.Flush()
	b.receive(0, 1, `{"n":1}`)
	for _, want := range []core.Commit{core.OpenBatch, core.NoCommit} {
		job := b.Jobs()[0]
		if awaits := b.Awaits(job); awaits != want {
			t.Errorf("the job awaits %d, want %d", awaits, want)
		}
		job.Run(t.Context())
		b.Resume(job)
	}
}

func TestUnderASequenceRuleAStrayMakesTheSourcesRecordsWaitToo(t *testing.T) {
	for order, want := range map[string]core.Commit{bySequence: core.OpenBatch, "order: {latest: value.n}": core.NoCommit} {
		b := newBare(t, order+", steps: [{handler: h}]", core.Layout{})
		if !b.SourceGoesFirst() {
			t.Errorf("%s: the first stray may pass a record of the source that called before its commit", order)
		}
		b.receive(1, 0, `{"n":1}`)
		if b.runJobs(); b.SourceGoesFirst() != (want == core.NoCommit) {
			t.Errorf("%s: after a stray, SourceGoesFirst is %v", order, b.SourceGoesFirst())
		}
		b.receive(0, 0, `{"n":2}`)
		if awaits := b.Awaits(b.Jobs()[0]); awaits != want {
			t.Errorf("%s: the job awaits %d, want %d", order, awaits, want)
		}
	}
}

func TestANewKeyDoesNotDependOnWhenItsLetterIsReplayed(t *testing.T) {
	var keys []string
	for _, later := range [][]string{nil, numbered(2)} {
		ship := keyed{errors: []error{processor.Reject(plainError())}}
		f := drive(t, bySequence+", steps: [{handler: ship}, {set: {last: value.n}}], dead_letter: {then: continue}", ship.handler("ship"))
		f.send("a", append(numbered(1), later...)...)
		command := f.stage.Key("a").Letters[0].Command(stored.Retry)
		command.Value = []byte(`{"n":1,"fixed":true}`)
		f.must(f.stage.Command(command))
		keys = append(keys, ship.keys[0], ship.keys[len(ship.keys)-1])
	}
	if got := pattern(keys); got != "abab" {
		t.Errorf("the keys are %s", got)
	}
}

func TestARetryWaitsForItsCommit(t *testing.T) {
	b := newBare(t, "steps: [{handler: h}]", core.Layout{})
	b.rules.Steps[0].Runner = turn.NewRunner(b.rules.Steps[0].Effects(), func(context.Context, *turn.Tx) error { return plainError() })
	b.receive(0, 0, "{}")
	b.runJobs()
	b.SetTime(bareTime.Add(time.Second))
	b.Tick()
	if awaits := b.Awaits(b.Jobs()[0]); awaits != core.OpenBatch {
		t.Errorf("the job awaits %d", awaits)
	}

	b = newBare(t, "steps: [{handler: h}], retry: []", core.Layout{})
	b.rules.Steps[0].Runner = turn.NewRunner(b.rules.Steps[0].Effects(), func(context.Context, *turn.Tx) error { return plainError() })
	b.receive(0, 0, "{}")
	b.runJobs()
	command := b.Inspector().Letters(0)[0].Command(stored.Retry)
	b.Deliver(&record.Record{Value: command.Encode()})
	if awaits := b.Awaits(b.Jobs()[0]); awaits != core.OpenBatch {
		t.Errorf("the letter's job awaits %d", awaits)
	}
}

func TestAStepAddedAfterACorrectionHasTheKeyOfAReplay(t *testing.T) {
	const edited = bySequence + ", steps: [{call: {url: 'http://p/notify'}}]"
	replay, b := newBare(t, edited, core.Layout{}), newBare(t, bySequence+", steps: [{require: value.n == 0}]", core.Layout{})
	retry := func(serial int64, value []byte) {
		command := stored.Command{Action: stored.Retry, Key: []byte("a"), Letter: &stored.LetterID{Serial: serial}, Value: value}
		b.Deliver(&record.Record{Value: command.Encode()})
		b.runJobs()
	}
	for _, stage := range []*bare{replay, b} {
		stage.receive(0, 0, `{"n":1}`)
		stage.runJobs()
	}
	retry(1, []byte(`{"n":1,"fixed":true}`))
	b.open(replay.rules, b.Totals())
	retry(2, nil)
	if keys := replay.keys["/notify"]; pattern(keys) != "aa" {
		t.Errorf("the replay and the corrected record called with %q", keys)
	}
}

func TestANewKeyDoesNotDependOnHowItsCorrectionIsSpelled(t *testing.T) {
	var keys []string
	for _, value := range []string{`{"n":1,"to":"home"}`, `{ "to": "home", "n": 1.0 }`, `{"n":1,"to":"work"}`} {
		ship := keyed{errors: []error{processor.Reject(plainError())}}
		f := drive(t, "steps: [{handler: ship}]", ship.handler("ship"))
		f.send("a", numbered(1)...)
		f.must(f.stage.Retry("a", []byte(value)))
		keys = append(keys, ship.keys[1])
	}
	if got := pattern(keys); got != "aab" {
		t.Errorf("the keys are %s, want aab", got)
	}
}

// A sink may deny the earlier record, which undoes the state that decides whether the retry gets a new key.
func TestADeclinedCallIsRetriedOnlyOnceTheTurnsBeforeItHaveCommitted(t *testing.T) {
	b := newBare(t, "dead_letter: {then: continue}, steps: [{require: value.n > 0}, {handler: h}]", core.Layout{})
	b.receive(0, 0, `{"n":1}`)
	earlier := b.Jobs()[0]
	declined := stored.Event{Record: record.Record{Topic: "in", Offset: 1, Key: earlier.Key(), Value: []byte(`{"n":2}`)}, Number: stored.NoNumber}
	declined.SetNote(stored.CallNote{Step: "h", Key: "first", Outcome: stored.Declined})
	b.Deliver(&record.Record{Key: earlier.Key(), Value: stored.EncodeStray(&declined)})
	b.Flush()
	b.Flush()
	earlier.Run(t.Context())
	b.Resume(earlier)
	if awaits := b.Awaits(b.Jobs()[0]); awaits != core.OpenBatch {
		t.Errorf("the retry awaits %d, want the open batch", awaits)
	}
}
