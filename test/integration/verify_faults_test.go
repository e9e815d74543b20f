//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// wrongResult is a run that the release got wrong, and that this version gets right.
type wrongResult struct {
	// stage has the settings between the source and the sinks.
	stage string
	// source and sink are further settings of those.
	source, sink string
	run          func(*scene)
	// says is what verify must print about the release's output.
	says []string
}

// deadline is short enough to wait for, and well above what verify allows for clocks.
const deadline = 3 * time.Second

func rec(key, value string) *kgo.Record { return kgo.KeyStringRecord(key, value) }

func deletion(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

// once runs the stage through some records.
func once(records ...*kgo.Record) func(*scene) {
	return func(s *scene) {
		for _, r := range records {
			s.send("in", &kgo.Record{Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
		s.runToTheEnd()
	}
}

// acrossAnOutage sends a record, stops the stage, sends another at once, and starts it when the deadline is over.
func acrossAnOutage(first, second string) func(*scene) {
	return func(s *scene) {
		in := s.start("a").awaitTasks(1)
		sent := time.Now()
		s.send("in", stamped(rec("a", first), sent))
		s.awaitNoLag("seq", "in")
		in.stop()
		s.send("in", stamped(rec("a", second), sent.Add(10*time.Millisecond)))
		time.Sleep(deadline + 1500*time.Millisecond)
		s.runToTheEnd()
	}
}

func manyAtOnePosition(s *scene) {
	var records []*kgo.Record
	for i := range 4301 {
		records = append(records, rec("a", fmt.Sprintf(`{"n":1,"i":%d}`, i%4300)))
	}
	s.send("in", records...)
	s.runToTheEnd()
}

func growingTwiceBehindABacklog(s *scene) {
	s.runToTheEnd()
	at := time.Now().Add(-time.Second)
	for round, partitions := range []int{1, 2, 3} {
		if round > 0 {
			s.grow("in", partitions)
		}
		var records []*kgo.Record
		for i := range []int{200, 20_000, 200}[round] {
			records = append(records, stamped(rec(fmt.Sprint("k", i%200), fmt.Sprint(round, "-", i)), at.Add(time.Duration(round)*time.Millisecond)))
		}
		s.send("in", records...)
	}
	in := s.start("a")
	s.read("out", 20_400)
	in.stop()
}

// payAndReset runs a deposit and a transfer through accounts, and then again from the start.
func payAndReset(s *scene) {
	in := s.start("a")
	s.read("out", 3)
	s.awaitNoLag("seq", "in")
	in.stop()
	s.resetAsOperator("--clear-state", "--to", "start")
	in = s.start("a")
	s.read("out", 6)
	in.stop()
}

var wrongResults = map[string]wrongResult{
	"a gap is skipped while its record waits": {
		stage: "order: {sequence: value.n, skip_gaps_after: 3s}", run: acrossAnOutage(`{"n":2}`, `{"n":1}`),
		says: []string{"loss: key a, number 1, input @in/0@1: it is the `late` dead letter 0-1", "skipped too early"},
	},
	"the same with repeats dropped": {
		stage: "order: {sequence: value.n, skip_gaps_after: 3s, repeats: drop}", run: acrossAnOutage(`{"n":2}`, `{"n":1}`),
		says: []string{"loss: key a, number 1, input @in/0@1", "skipped too early"},
	},
	"an id expires while its repeat waits": {
		stage: "steps: [{dedupe: {id: value.n, for: 3s}}]", run: acrossAnOutage(`{"n":1}`, `{"n":1}`),
		says: []string{"duplicate: key a, input @in/0@0", "from @in/0@1", "the id was forgotten too early"},
	},
	"a key is forgotten while its repeat waits": {
		stage: "order: {sequence: value.n, last_when: value.n == 1, forget_after: 3s}", run: acrossAnOutage(`{"n":1}`, `{"n":1}`),
		says: []string{"duplicate: key a, number 1, input @in/0@0", "from @in/0@1", "its key was forgotten too early"},
	},
	"a replay takes an expired id for a duplicate": {
		stage: "state: {sum: 0}\n    steps: [{dedupe: {id: value.id, for: 3s}}, {set: {sum: state.sum + 10}}]", sink: ", value: state.sum",
		run: func(s *scene) {
			in := s.start("a").awaitTasks(1)
			s.send("in", rec("a", `{"id":1}`))
			s.read("out", 1)
			time.Sleep(deadline + 2*time.Second)
			s.send("in", rec("a", `{"id":1}`))
			s.read("out", 2)
			in.stop()
			s.resetAsOperator("--clear-state", "--to", "start")
			s.runToTheEnd()
		},
		says: []string{"totals: key a, input @in/0@1", "remembered it for too long"},
	},
	"a reset pays a transfer twice": {
		run: func(s *scene) {
			s.stages = accounts("@in")
			s.send("in", deposit("ann", 100), transfer("ann", "bob", 40))
			payAndReset(s)
		},
		says: []string{"duplicate: key ann, input @in/0@1, output @in/0@2 and", "a reset wrote it again"},
	},
	"records with no id are duplicates": {
		stage: "steps: [{dedupe: {id: [headers.source, headers.id]}}]", run: once(rec("a", "1"), rec("a", "2")),
		says: []string{"unaccounted: key a, input @in/0@0", "headers.source is missing"},
	},
	"one key is spelled in two ways": {
		stage: "key: fromJSON(key)\n    order: {sequence: value.n}",
		run:   once(rec(`{"shop":"s","id":1}`, `{"n":1}`), rec(`{"id":1,"shop":"s"}`, `{"n":2}`)),
		says:  []string{`split: key {"id":1,"shop":"s"}, input @in/0@0 and @in/0@1: one key was taken for two`},
	},
	"a repeat follows many events at one position": {
		stage: "order: {latest: value.n}", run: manyAtOnePosition,
		says: []string{"duplicate: key a, input @in/0@0", "from @in/0@4300", "repeats an event at its key's position"},
	},
	"two events have one short fingerprint": {
		// The XXH3 hashes of these two values end in the same 32 bits.
		stage: "order: {latest: value.n}", run: once(rec("a", `{"n":1,"i":68579}`), rec("a", `{"n":1,"i":86784}`)),
		says: []string{"loss: key a, input @in/0@1", "differs from the other events at its position"},
	},
	"a file's number gains a digit": {
		stage: "order: {latest: [value.file, value.pos]}",
		run:   once(rec("a", `{"file":"log.999999","pos":9}`), rec("a", `{"file":"log.1000000","pos":1}`)),
		says:  []string{"unaccounted: key a, input @in/0@1", "cannot be compared"},
	},
	"seconds follow a time": {
		stage: "order: {latest: value.at}", run: once(rec("a", `{"at":"2026-12-01T10:00:00Z"}`), rec("a", `{"at":1796122800}`)),
		says: []string{"unaccounted: key a, input @in/0@1", "seconds"},
	},
	"seconds are taken for milliseconds": {
		stage: "order: {latest: millis(value.at)}", run: once(rec("a", `{"at":1769851800}`)),
		says: []string{"unaccounted: key a, input @in/0@0", "seconds("},
	},
	"a delete is sent again": {
		source: ", tombstones: pass", stage: "order: {latest: value.n}",
		run:  once(rec("a", `{"n":1}`), deletion("a"), rec("a", `{"n":3}`), deletion("a"), rec("a", `{"n":3}`)),
		says: []string{"loss: key a, input @in/0@4", "must end as it does in the source"},
	},
	"a delete is sent again among numbers": {
		source: ", tombstones: pass", stage: "order: {sequence: value.n}",
		run:  once(rec("a", `{"n":1}`), deletion("a"), rec("a", `{"n":2}`), deletion("a"), rec("a", `{"n":2}`)),
		says: []string{"loss: key a, number 2, input @in/0@4", "must end as it does in the source"},
	},
	"a delete has another key than its row": {
		source: ", tombstones: pass", stage: "key: value.id", run: once(rec(`{"id":7}`, `{"id":7}`), deletion(`{"id":7}`)),
		says: []string{"loss: key 7, input @in/0@1", "the key that its row was written under"},
	},
	"a delete misses a sink with its own key": {
		source: ", tombstones: pass", sink: ", key: value.id", run: once(rec("a", `{"id":7}`), deletion("a")),
		says: []string{"unaccounted: key a, input @in/0@1", "cannot pass the tombstone on"},
	},
	"a delete passes a filter": {
		source: ", tombstones: pass", stage: `steps: [{filter: "false"}]`, run: once(deletion("a")),
		says: []string{"unexpected: key a, output @out/0@0", "from @in/0@0", "a tombstone that the steps"},
	},
	"the source grows twice behind a backlog": {
		run: growingTwiceBehindABacklog, says: []string{"swap: key k", "when the source grew"},
	},
	"a variable is in a dead letter": {
		stage: `steps: [{require: '"${KAFKA_PASSWORD:-unset}" > value.n'}]`, run: once(rec("a", `{"n":1}`)),
		says: []string{"leak: key a, input @in/0@0", "dead letter 0-1 shows a variable's value"},
	},
	"a reply is in a dead letter": {
		run: func(s *scene) {
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"token":"t0ps3cret"}`) }))
			s.Cleanup(service.Close)
			s.stages = wrongResult{source: ", start: earliest", stage: fmt.Sprintf("steps: [{call: {url: %q}}, {map: {r: reply.body + 1}}]", service.URL)}.stages()
			s.send("in", rec("a", `{}`))
			in := s.start("a")
			s.read("seq.dead-letters", 1)
			in.stop()
		},
		says: []string{"leak: key a, input @in/0@0", "never audited: step call", "how often its service was called"},
	},
}

func (w wrongResult) stages() string {
	return fmt.Sprintf("\n  - name: seq\n    source: {topic: @in%s}\n    %s\n    sinks: [{topic: @out%s}]\n", w.source, w.stage, w.sink)
}

// resetAsOperator resets the stage with the program that runs it.
func (s *scene) resetAsOperator(args ...string) {
	s.Helper()
	if args = append([]string{"reset"}, args...); s.program != "" {
		s.operateRelease(0, args...)
	} else {
		s.operate(0, args...)
	}
}

func (s *scene) verifySays(status int, phrases ...string) {
	s.Helper()
	verified := s.operate(status, "verify")
	for _, phrase := range phrases {
		verified.says(strings.ReplaceAll(strings.ReplaceAll(phrase, "@in", s.full("in")), "@out", s.full("out")))
	}
	if strings.Contains(verified.stdout, "t0ps3cret") || strings.Contains(verified.stdout, password) {
		s.Errorf("verify shows a secret:\n%s", verified.stdout)
	}
}

func TestVerifyFailsOnTheReleasesWrongResults(t *testing.T) {
	for name, wrong := range wrongResults {
		t.Run(name, func(t *testing.T) {
			s := newReleaseScene(t, wrong.stages())
			s.create("in", 1)
			wrong.run(s)
			s.verifySays(1, wrong.says...)
		})
	}
}

func TestVerifyPassesTheSameRunsOfThisVersion(t *testing.T) {
	needApache(t)
	for name, wrong := range wrongResults {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, wrong.stages())
			s.create("in", 1)
			wrong.run(s)
			s.verifySays(0)
		})
	}
}

func TestVerifyFailsWhenAStepTakesOverAnothersIDs(t *testing.T) {
	s := newReleaseScene(t, wrongResult{stage: "steps: [{dedupe: {id: value.x}}]"}.stages())
	s.create("in", 1)
	once(rec("a", `{"x":1,"y":5}`))(s)
	s.stages = wrongResult{stage: "steps: [{dedupe: {id: value.y}}, {dedupe: {id: value.x}}]"}.stages()
	once(rec("a", `{"x":2,"y":1}`))(s)
	s.verifySays(1, "loss: key a, input @in/0@1", "took over another's ids")
}

// The payer's records come by two partitions, so verify cannot foresee what they write.
func TestVerifyFailsWhenAResetRepeatsOutputsThatItCannotForesee(t *testing.T) {
	s := newReleaseScene(t, strings.Replace(accounts("@in"), "state.balance >= value.amount", `"true"`, 1))
	s.create("in", 2)
	s.send("in", deposit("ann", 100))
	s.sendAstray("in", transfer("ann", "bob", 40))
	payAndReset(s)
	s.verifySays(1, "duplicate: key bob, output @in/", "a reset wrote it again")
}

func TestVerifyAllowsForTheInputOfALoop(t *testing.T) {
	s := newScene(t, accounts("@credits")+"  - {name: back, source: {topic: @credits}, sinks: [{topic: @in}]}\n")
	s.create("in", 1)
	s.create("credits", 1)
	s.send("in", deposit("ann", 100), transfer("ann", "bob", 40))
	s.start("a")
	s.read("out", 3)
	s.verifySays(0, "stage seq: passed", "sink @in: others write to it too")
}

func TestVerifyTrustsOnlyABrokersTimestampsInThisVersion(t *testing.T) {
	needApache(t)
	for stampedBy, status := range map[string]int{"LogAppendTime": 1, "CreateTime": 0} {
		t.Run(stampedBy, func(t *testing.T) {
			s := newScene(t, wrongResult{stage: "steps: [{dedupe: {id: value.id, for: 3s}}]"}.stages())
			s.create("in", 1, "message.timestamp.type="+stampedBy)
			long := time.Now().Add(-2 * time.Hour)
			s.send("in", stamped(rec("a", `{"id":1,"copy":1}`), long))
			time.Sleep(5 * time.Millisecond)
			s.send("in", stamped(rec("a", `{"id":1,"copy":2}`), long.Add(time.Second)))
			s.runToTheEnd()
			s.verifySays(0, "dropped: duplicate 1", "passed")
			time.Sleep(deadline) // After this the id may have expired.
			s.sendAsIs("out", rec("a", `{"id":1,"copy":2}`))
			s.verifySays(status, []string{"only a broker's timestamp", "the id was forgotten too early"}[status])
		})
	}
}

func TestVerifyFailsWhenTheGroupThatWasTakenOverReadsOn(t *testing.T) {
	s := newScene(t, startingAt("{group: @legacy}"))
	s.create("in", 1)
	s.send("in", eventsOf("a", 1, 2, 3)...)
	s.commit("legacy", "in", 0, 1)
	s.runToTheEnd()
	s.verifySays(0)
	s.commit("legacy", "in", 0, 3)
	s.verifySays(1, "duplicate: input @in/0@1", "both handled the offsets from here to 2")
}

// The stage is right to skip the gap and to forget the id, although the timestamps are a moment apart.
func TestVerifyCannotJudgeDeadlinesInABackfill(t *testing.T) {
	needApache(t)
	for name, newScene := range map[string]func(*testing.T, string) *scene{"this version": newScene, "the release": newReleaseScene} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, wrongResult{stage: "order: {sequence: value.n, skip_gaps_after: 2s}\n    steps: [{dedupe: {id: value.id, for: 2s}}]"}.stages())
			s.create("in", 1, "retention.ms=-1")
			s.create("out", 1, "retention.ms=-1")
			s.start("a").awaitTasks(1)
			long := time.Now().AddDate(0, -1, 0)
			s.send("in", stamped(rec("id", `{"n":1,"id":1}`), long), stamped(rec("gap", `{"n":2,"id":1}`), long))
			s.read("out", 2)
			time.Sleep(deadline)
			long = long.Add(time.Millisecond)
			s.send("in", stamped(rec("id", `{"n":2,"id":1}`), long), stamped(rec("gap", `{"n":1,"id":2}`), long))
			s.read("out", 3)
			s.read("seq.dead-letters", 1)
			s.verifySays(0, "not audited: 2 records", "only a broker's timestamp", "partial")
		})
	}
}

func TestVerifyFailsOnOutputsThatAreGoneBeforeTheirRetention(t *testing.T) {
	for name, c := range map[string]struct {
		setting string
		age     time.Duration
		says    string
	}{
		"by an old timestamp":      {age: 30 * 24 * time.Hour, says: "Kafka counts that from the timestamp"},
		"in a topic far from full": {setting: "retention.bytes=1000000000", says: "lacks its output"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, sequencer)
			s.create("in", 1, "retention.ms=-1")
			s.create("out", 1, "retention.ms=604800000", cmp.Or(c.setting, "retention.bytes=-1"))
			s.send("in", stamped(event("a", 1), time.Now().Add(-c.age)), event("a", 2))
			s.runToTheEnd()
			s.verifySays(0, "passed")
			s.expire("out", 0, 1)
			s.verifySays(1, "loss: key a, number 1, input @in/0@0", c.says)
		})
	}
}

func TestVerifyExcusesOutputsThatOutlivedTheirRetention(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.create("out", 1, "retention.ms=1", "retention.bytes=-1")
	s.send("in", event("a", 1))
	s.runToTheEnd()
	s.expire("out", 0, 1)
	s.verifySays(0, "may be older than the topic's retention", "partial")
}

func TestVerifyWantsTheLastOutputOfAKeyInACompactedSink(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.send("in", slices.Concat(eventsOf("a", 1, 2), eventsOf("b", 1, 2))...)
	s.runToTheEnd()
	s.recreate("out", 1, "cleanup.policy=compact")
	s.send("out", event("a", 2), event("b", 1))
	s.verifySays(1, "loss: key b, number 2", "which compaction keeps", "discrepancies: 1")
	s.send("out", event("b", 2))
	s.verifySays(0, "1 record, for example of key a: sink @out: its output is missing, and the topic is compacted")
}

// By its own order.latest the release was right, so only the cure shows what it dropped after the failover.
func TestVerifyJudgesTheReleaseByAnEditedLatest(t *testing.T) {
	s := newReleaseScene(t, wrongResult{stage: "order: {latest: value.pos}"}.stages())
	s.create("in", 1)
	once(rec("a", `{"pos":900,"n":1}`), rec("a", `{"pos":4,"n":2}`))(s)
	s.verifySays(0, "never audited: whether `order.latest` really grows with time")
	s.stages = wrongResult{stage: "order: {latest: value.n}"}.stages()
	s.verifySays(1, "loss: key a, input @in/0@1", "the stage ran with another")

	s.upgrade()
	once(rec("a", `{"pos":901,"n":3}`))(s)
	s.verifySays(0, "1 record, for example of key a: `order.latest` was edited")
}
