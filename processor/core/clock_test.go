package core_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/processortest"
	"github.com/eosproc/eosproc/processor/stored"
)

const (
	skipsGaps  = "order: {sequence: value.n, skip_gaps_after: 5s}"
	forgets    = "order: {sequence: value.n, last_when: 'value.n == 1', forget_after: 10s}"
	dedupes    = "steps: [{dedupe: {id: value.n, for: 10s}}]"
	twoSources = ", source: {topics: [in, other]}"
)

func (f fixture) sendTo(topic string, number int) {
	f.Helper()
	f.must(f.driver.Send(processortest.Record{Topic: topic, Key: []byte("a"), Value: []byte(numbered(number)[0])}))
}

func TestAnOutageChangesNoResult(t *testing.T) {
	for name, c := range map[string]struct {
		settings      string
		first, second int
		between       time.Duration
		want          []int
		letters       []string
	}{
		"a gap filled in time":     {skipsGaps, 2, 1, 4 * time.Second, []int{1, 2}, nil},
		"a gap filled too late":    {skipsGaps, 2, 1, 5 * time.Second, []int{2}, []string{"late"}},
		"a repeat within for":      {dedupes, 1, 1, 9 * time.Second, []int{1}, nil},
		"an id used again":         {dedupes, 1, 1, 10 * time.Second, []int{1, 1}, nil},
		"a finished key's repeat":  {forgets, 1, 1, 9 * time.Second, []int{1}, nil},
		"a forgotten key's return": {forgets, 1, 1, 10 * time.Second, []int{1, 1}, nil},
	} {
		for stopsBefore := range 3 { // the last never stops
			t.Run(fmt.Sprint(name, "/", stopsBefore), func(t *testing.T) {
				f := drive(t, c.settings)
				for i, n := range []int{c.first, c.second} {
					if i == stopsBefore {
						f.must(f.stage.Stop())
					}
					f.wait(time.Duration(i) * c.between)
					f.send("a", numbered(n)...)
				}
				if f.wait(24 * time.Hour); stopsBefore < 2 {
					f.must(f.stage.Start())
				}
				f.wantOut(c.want...)
				f.wantLetters(c.letters...)
			})
		}
	}
}

func TestNothingTimesOutAheadOfAnotherInput(t *testing.T) {
	f := drive(t, skipsGaps+twoSources)
	f.must(f.driver.Pause("other"))
	f.sendTo("in", 2)
	f.sendTo("other", 1)
	f.wait(time.Hour)
	f.wantWait("a", stored.Gap, 1)
	f.sendTo("in", 3) // it came after the deadline, which is not settled yet
	f.wantWait("a", stored.Clock, 2)
	f.must(f.driver.Restart())
	f.must(f.driver.Resume("other"))
	f.wantOut(1, 2, 3)
	f.wantLetters()
}

func TestAnIdReadOutOfItsTimeIsJudgedByIt(t *testing.T) {
	f := drive(t, dedupes+twoSources)
	f.must(f.driver.Pause("other"))
	f.sendTo("other", 7)
	f.wait(time.Second)
	f.sendTo("other", 7) // a repeat
	f.wait(time.Minute)
	f.sendTo("in", 7) // a new use, which is read first
	f.must(f.driver.Resume("other"))
	f.wantOut(7, 7)
}

func TestAnIdReadLateLastsNoLonger(t *testing.T) {
	f := drive(t, "steps: [{dedupe: {id: value.n, for: 10s}}, {set: {last: value.n}}]"+twoSources)
	f.must(f.driver.Pause("other"))
	f.sendTo("other", 7)
	f.wait(time.Minute)
	f.sendTo("in", 8) // read first
	f.must(f.driver.Resume("other"))
	f.wait(time.Second)
	f.sendTo("in", 7) // a new use
	f.wantOut(8, 7, 7)
}

func TestARepeatBehindAParkedRecordKeepsItsId(t *testing.T) {
	f := drive(t, "steps: [{dedupe: {id: value.n, for: 10s}}, {require: 'value.n != 2'}]")
	f.send("a", numbered(1, 2, 1)...)
	f.wait(48 * time.Hour)
	f.must(f.stage.Skip("a"))
	f.wantOut(1)
	f.wait(2 * time.Hour)
	f.send("a", numbered(1)...)
	f.wantOut(1, 1)
}

func TestABackfillsTimestampsStartNoDeadline(t *testing.T) {
	f := drive(t, skipsGaps)
	lastMonth := f.driver.Now().AddDate(0, -1, 0).UnixMilli()
	f.must(f.stage.Stop())
	f.must(f.driver.Send(processortest.Record{Key: []byte("a"), Value: []byte(`{"n":2}`), Timestamp: lastMonth}))
	f.wait(time.Hour)
	f.must(f.stage.Start())
	f.wait(4 * time.Second)
	f.send("a", numbered(1)...)
	f.wantOut(1, 2)
}

const chain = `name: t
kafka: {brokers: "localhost:9092"}
stages:
  - {name: first, source: {topic: in}, steps: [{handler: h}], retry: [2s], sinks: [{topic: middle}]}
  - {name: s, source: {topic: middle}, sinks: [{topic: out}], %s}`

// failsOnce delays every third number by one retry.
var failsOnce = processor.Handle("h", func(_ context.Context, tx *processor.Tx, in event) error {
	if in.N%3 == 0 && tx.Attempt() == 1 {
		return plainError()
	}
	return nil
})

func driveChain(t *testing.T, settings string) fixture {
	driver, err := processortest.Parse(fmt.Sprintf(chain, settings), processortest.Options{Handlers: []processor.Handler{failsOnce}})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, driver, driver.Stage("s")}
}

func TestAnEarlierStagesOutageHoldsTheClock(t *testing.T) {
	f := driveChain(t, skipsGaps)
	first := f.driver.Stage("first")
	f.send("a", numbered(2)...)
	f.must(first.Stop())
	f.send("a", numbered(1)...)
	f.wait(time.Hour)
	f.wantOut()
	f.must(first.Start())
	f.wantOut(1, 2)
	if got := f.driver.Topic("out")[0].Headers; len(got) > 0 {
		t.Errorf("the last stage's output has the headers %q", got)
	}
}

func TestALoopDoesNotWaitForItself(t *testing.T) {
	f := drive(t, skipsGaps+", sinks: [{topic: out}, {topic: in, when: 'value.n == 2', value: {n: 3}}]")
	f.send("a", numbered(2)...)
	f.wait(5 * time.Second)
	f.wantOut(2, 3)
}

// TestOutagesGiveTheResultsOfALiveRun plays one timed input twice, the second time with outages and backlogs.
func TestOutagesGiveTheResultsOfALiveRun(t *testing.T) {
	const all = "order: {sequence: value.n, skip_gaps_after: 5s, last_when: 'value.n % 4 == 0', forget_after: 7s}, retry: [3s], " +
		"steps: [{dedupe: {id: 'value.n % 3', for: 6s}}, {handler: h}]"
	const unnumbered = "order: {last_when: 'value.n > 4', forget_after: 7s}, state: {c: 0}, steps: [{set: {c: state.c + 1}}, {map: {c: state.c}}]"
	differ := map[string]bool{}
	for seed := range uint64(400) {
		var results [2]string
		for run := range results {
			settings := []string{all, unnumbered, skipsGaps, dedupes}[seed%4]
			f := drive(t, settings, failsOnce)
			if seed/4%2 == 1 {
				f = driveChain(t, settings)
			}
			results[run] = f.playTimed(rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1)), run == 1)
		}
		if differ[results[0]] = true; results[0] != results[1] {
			t.Fatalf("seed %d: live, it gives\n%s\nand with outages\n%s", seed, results[0], results[1])
		}
	}
	if len(differ) < 300 {
		t.Errorf("the seeds gave only %d different results", len(differ))
	}
}

func (f fixture) playTimed(input, faults *rand.Rand, faulty bool) string {
	stages, stopped := f.driver.Stages(), map[*processortest.Stage]bool{}
	toggle := func(s *processortest.Stage) {
		if stopped[s] = !stopped[s]; stopped[s] {
			f.must(s.Stop())
		} else {
			f.must(s.Start())
		}
	}
	for range 30 {
		f.send(fmt.Sprint(input.IntN(2)), numbered(1+input.IntN(8))...)
		f.wait(time.Duration(input.IntN(4000)) * time.Millisecond)
		if faulty && faults.IntN(6) == 0 {
			toggle(stages[faults.IntN(len(stages))])
		}
	}
	f.wait(time.Hour)
	for _, s := range slices.Backward(stages) {
		if stopped[s] {
			toggle(s)
		}
	}
	f.wait(time.Hour)
	byKey := map[string][]string{}
	for _, r := range f.driver.Topic("out") {
		byKey[string(r.Key)] = append(byKey[string(r.Key)], string(r.Value))
	}
	totals := f.stage.Totals()
	return fmt.Sprintf("%v, %d duplicates, letters %+v, %d held", byKey, totals.Duplicate, totals.Letters, totals.Held)
}
