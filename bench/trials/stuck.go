package trials

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/test/kit/load"
)

const (
	keyPrefix = "order-"
	// pageOfKeys is how many `keys` lists by default.
	pageOfKeys = 50

	parkedKeys = `eosproc_waiting_keys{reason="parked"`
)

// Stuck parks every key of the load, as the stage rejects each order's first event, and then measures the
// commands on it. All share the one stage, so their order matters: `dlq replay` has every letter fail again,
// which leaves as many for `skip --all`. After that the sink must have all the later events.
func Stuck(ctx context.Context, setup Setup, o *Outcomes) error {
	s := &stage{Setup: setup, settings: "steps: [{require: value.sequenceNo > 1}]", hasLetters: true, lacksFirstEvents: true}
	return s.run(ctx, func(ctx context.Context, r *bench.Run) error {
		t := &stuck{stage: s, run: r, outcomes: o}
		for _, step := range []func(context.Context) error{t.park, t.askRunning, t.askStopped, t.replay, t.skip, t.checkLetters} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

type stuck struct {
	*stage
	run      *bench.Run
	outcomes *Outcomes
	keys     int64
	// instance has the time that parking took, and the peak of the instance's two lives.
	instance bench.Result
}

func (t *stuck) park(ctx context.Context) error {
	began, err := t.run.StartOn(ctx, t.Load.Events)
	if err != nil {
		return err
	}
	t.keys = t.run.Generator().Counts().Keys
	if err := t.awaitMetric(ctx, "eosproc_input_records_total", t.Load.Events); err != nil {
		return err
	}
	t.instance.Seconds = time.Since(began).Seconds()
	return t.awaitMetric(ctx, parkedKeys, t.keys)
}

func (t *stuck) askRunning(ctx context.Context) error {
	t.outcomes.note("keys")(median(func() (bench.Result, error) { return t.listing(ctx, min(t.keys, pageOfKeys), "keys") }))
	t.outcomes.note("key")(median(func() (bench.Result, error) { return t.saying(ctx, "parked", "key", t.anotherKey()) }))
	t.outcomes.note("page")(median(func() (bench.Result, error) { return t.lookAtPage(ctx) }))
	t.outcomes.note("page-search")(median(func() (bench.Result, error) { return t.searchPage(ctx) }))
	t.outcomes.note("keys-all")(t.listing(ctx, t.keys, "keys", "--limit", "0"))
	t.outcomes.note("verify")(t.saying(ctx, "passed", "verify", "--strict"))
	return nil
}

// anotherKey picks a key at random, so that no question is answered from the cache of the last.
func (t *stuck) anotherKey() string { return fmt.Sprint(keyPrefix, 1+rand.Int64N(t.keys)) }

// askStopped starts the instance again afterwards, which then rebuilds its stores.
func (t *stuck) askStopped(ctx context.Context) error {
	t.run.Stop()
	t.instance.PeakMemory = t.run.PeakMemory()
	t.outcomes.note("keys-stopped")(t.listing(ctx, min(t.keys, pageOfKeys), "keys"))
	t.outcomes.note("keys-all-stopped")(t.listing(ctx, t.keys, "keys", "--limit", "0"))
	if _, err := t.run.StartOn(ctx, 0); err != nil {
		return err
	}
	return t.awaitMetric(ctx, parkedKeys, t.keys)
}

func (t *stuck) replay(ctx context.Context) error {
	const failedAgain = 1
	result, _, err := t.operate(ctx, failedAgain, "dlq", "replay")
	t.outcomes.note("dlq-replay")(result, err)
	if err != nil {
		return err
	}
	return t.awaitMetric(ctx, "eosproc_dead_letters_total", t.keys)
}

func (t *stuck) skip(ctx context.Context) error {
	result, _, err := t.operate(ctx, 0, "skip", "--all", "--reason", "parked")
	t.outcomes.note("skip-all")(result, err)
	if err != nil {
		return err
	}
	if err := t.awaitMetric(ctx, "eosproc_open_dead_letters", 0); err != nil {
		return err
	}
	err = t.run.Finish(ctx, true)
	t.instance.PeakMemory = max(t.instance.PeakMemory, t.run.PeakMemory())
	t.outcomes.note(Instance)(t.instance, nil)
	return err
}

// checkLetters proves that the replay reached every letter, and none twice.
func (t *stuck) checkLetters(ctx context.Context) error {
	firstEvents := load.Copy(t.run.Generator().Payload())
	firstEvents.Takes = func(e load.Event) bool { return e.Number == 1 }
	first, second := load.NewChecker(firstEvents), load.NewChecker(firstEvents)
	err := t.ReadAll(ctx, t.deadLetters(), func(letter *kgo.Record) {
		if first.Add(letter.Key, letter.Value) != nil {
			_ = second.Add(letter.Key, letter.Value) // The report has every fault.
		}
	})
	if report := second.Report(t.run.Generator().Sent()); err == nil && !report.OK() {
		return fmt.Errorf("the dead letters of the replay are wrong: %v; %s", report, report.Example)
	}
	return err
}

// listing runs a command that must name at least so many different keys.
func (t *stuck) listing(ctx context.Context, want int64, args ...string) (bench.Result, error) {
	result, output, err := t.operate(ctx, 0, args...)
	named := map[int64]bool{}
	for line := range strings.Lines(output) {
		if id := load.NumberAfter([]byte(line), keyPrefix); id >= 0 {
			named[id] = true
		}
	}
	if err == nil && int64(len(named)) < want {
		err = fmt.Errorf("%q named %d of %d keys", args, len(named), want)
	}
	return result, err
}

// saying runs a command whose output must have the word in it.
func (t *stuck) saying(ctx context.Context, word string, args ...string) (bench.Result, error) {
	result, output, err := t.operate(ctx, 0, args...)
	if err == nil && !strings.Contains(output, word) {
		err = fmt.Errorf("%q did not say %q, but:\n%.2000s", args, word, output)
	}
	return result, err
}
