package core_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology"
)

// edited is a stage that restarts with other settings, and keeps its state.
type edited struct {
	*testing.T
	*core.Processor
	store  memstore.Store
	first  *core.Rules
	topics map[string][]string
}

func (e *edited) Add(r *record.Record) {
	e.topics[r.Topic] = append(e.topics[r.Topic], string(r.Value))
}

func (e *edited) start(settings string) {
	e.Helper()
	plan, err := topology.Parse("t.yaml", []byte(stageYAML(settings)), topology.Options{
		Offline: true, Env: func(string) (string, bool) { return "hunter2", true },
	})
	if err != nil {
		e.Fatal(err)
	}
	rules, layout := plan.Stages[0].Rules, core.Layout{Homes: 1, Topics: map[string]sinks.Topic{}}
	for _, topic := range rules.Written() {
		layout.Topics[topic] = sinks.Topic{Partitions: 1, MaxBytes: 1 << 20}
	}
	var totals stored.Totals
	if e.first == nil {
		e.first, e.topics = rules, map[string][]string{}
	} else {
		totals = e.Totals()
	}
	if first := e.first.Order.By; first != nil && first.Stored() != rules.Order.By.Stored() {
		layout.FirstLatest = first.Stored()
	}
	e.Processor = core.New(rules, layout, &e.store, e, totals)
	e.SetTime(time.Unix(1e9, 0))
}

func (e *edited) send(key string, values ...string) {
	for _, value := range values {
		e.Receive(decode.Plain(&record.Record{Topic: "in", Key: []byte(key), Value: []byte(value)}))
		e.Flush()
	}
}

func (e *edited) obey(c stored.Command) error {
	e.Deliver(&record.Record{Value: c.Encode()})
	e.Flush()
	var audit stored.Audit
	journal := e.topics[e.first.Journal()]
	if err := json.Unmarshal([]byte(journal[len(journal)-1]), &audit); err != nil || audit.Done {
		return err
	}
	return errors.New(audit.Result)
}

func (e *edited) retryLetters(key string) {
	e.Helper()
	for _, l := range e.Inspector().Key([]byte(key)).Letters {
		if err := e.obey(l.Command(stored.Retry)); err != nil {
			e.Fatal(err)
		}
	}
}

// want checks what came out since the last check, and the number of open letters.
func (e *edited) want(letters int64, out ...string) {
	e.Helper()
	if got := e.topics["out"]; !slices.Equal(got, out) || e.Totals().OpenLetters != letters {
		e.Fatalf("got %q and %d letters, want %q and %d", got, e.Totals().OpenLetters, out, letters)
	}
	e.topics["out"] = nil
}

func (e *edited) wantPosition(key, want string) {
	e.Helper()
	if got := e.Inspector().Key([]byte(key)).Position; got != want {
		e.Fatalf("the position is %q, want %q", got, want)
	}
}

func TestAnEditOfLatestCuresItsLetters(t *testing.T) {
	const short, long, longer = `{"f":"log.999999"}`, `{"f":"log.1000000"}`, `{"f":"log.1000001"}`
	e := &edited{T: t}
	e.start("order: {latest: value.f}")
	e.send("up", short, long)
	e.send("down", long, short)
	e.want(2, short, long)

	e.start("order: {latest: numbersIn(value.f)}")
	e.wantPosition("up", `"log.999999", by an earlier order.latest`)
	e.retryLetters("up")
	e.retryLetters("down")
	e.send("down", long)
	e.want(0, long)
	e.wantPosition("up", "1000000")

	e.start("order: {latest: value.f}") // and back, as on an instance that has yet to get the edit
	e.send("up", short, long, longer)
	e.send("down", longer)
	e.want(1, longer, longer)
}

func TestAnEditOfLatestNeverMakesAnEventSilentlyStale(t *testing.T) {
	const first, next, afterFailover = `{"pos":900,"n":1}`, `{"pos":901,"n":2}`, `{"pos":4,"n":3}`
	e := &edited{T: t}
	e.start("order: {latest: value.pos}")
	for _, key := range []string{"a", "b", "c"} {
		e.send(key, first)
	}
	e.start("order: {latest: value.n}")
	e.send("a", first, next, afterFailover)
	e.send("b", afterFailover)
	e.want(1, first, first, first, next, afterFailover)

	clearing := stored.Command{Action: stored.ClearPosition, Key: []byte("b"), Position: e.Inspector().Key([]byte("b")).Position}
	if err := e.obey(clearing); err != nil {
		t.Fatal(err)
	}
	e.wantPosition("b", "")
	e.retryLetters("b")
	if e.obey(clearing) == nil {
		t.Error("the same command cleared a second position")
	}
	e.send("b", next)
	e.want(0, afterFailover)

	if err := e.obey(stored.Command{Action: stored.ClearPosition}); err != nil {
		t.Fatal(err)
	}
	e.start("order: {latest: value.n}")
	e.wantPosition("a", "")
	e.send("c", afterFailover, next)
	e.want(0, afterFailover)
}

func TestALetterThatHadItsTurnSurvivesAnEditOfLatest(t *testing.T) {
	const event = `{"t":1796122800}`
	e := &edited{T: t}
	e.start(`order: {latest: value.t}, steps: [{require: "false"}], dead_letter: {then: continue}`)
	e.send("a", event)
	e.start("order: {latest: seconds(value.t)}")
	e.retryLetters("a")
	e.want(0, event)
}

func TestAPositionShowsNoVariable(t *testing.T) {
	e := &edited{T: t}
	e.start(`order: {latest: ['"${SECRET}"', value.n]}`)
	e.send("a", `{"n":1}`, `{"n":"x"}`)
	for _, settings := range []string{`order: {latest: ['"${SECRET}"', value.n]}`, "order: {latest: value.n}"} {
		e.start(settings)
		e.send("a", `{"n":2}`)
		if story, _ := json.Marshal(e.Inspector().Key([]byte("a"))); strings.Contains(string(story), "hunter") {
			t.Errorf("%s: %s", settings, story)
		}
	}
}
