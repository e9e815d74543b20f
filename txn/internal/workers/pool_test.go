package workers

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

// deaf is a handler that ignores its context. For the keys that begin with "hung" it waits until it is released.
type deaf struct {
	released chan struct{}
	// running counts those that wait.
	running atomic.Int64

	mu sync.Mutex
	// keys holds the idempotency key of each run, by key.
	keys map[string][]string
}

func hang(k *task) *deaf {
	d := &deaf{released: make(chan struct{}), keys: map[string][]string{}}
	k.handle = func(_ context.Context, tx *processor.Tx) error {
		d.mu.Lock()
		d.keys[tx.Key()] = append(d.keys[tx.Key()], tx.IdempotencyKey())
		runs := len(d.keys[tx.Key()])
		d.mu.Unlock()
		if strings.HasPrefix(tx.Key(), "hung") && runs == 1 {
			d.running.Add(1)
			<-d.released
			processor.NewState[bool]("late").Set(tx, true)
		}
		return nil
	}
	return d
}

func (d *deaf) expectRuns(t *testing.T, key string, want int) []string {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.keys[key]) != want {
		t.Fatalf("the handler began %d times for %s, want %d", len(d.keys[key]), key, want)
	}
	return d.keys[key]
}

func (k *task) expectAt(key string, state core.StepState) {
	k.t.Helper()
	if at := k.key(key).Step; at == nil || at.Name != "h" || at.State != state {
		k.t.Errorf("%s is at %+v, want %s", key, at, state)
	}
}

func TestAHungHandlerLosesItsSlotAndItsChangesButKeepsItsKey(t *testing.T) {
	simulate(t, "64 hang", "steps: [handler: h]", func(k *task) {
		d := hang(k)
		k.send("hung", 64)
		k.send("good", 1000)
		k.run(59 * time.Second)
		k.expect(0, 0)
		k.expectAt("hung0", core.StepRunning)
		k.run(2 * time.Second)
		k.expect(1000, 0)
		k.run(time.Hour)
		d.expectRuns(k.t, "hung0", 1)
		k.expectTrouble("the handler of step h hangs for 64 keys")
		k.expectAt("hung0", core.StepOverdue)

		close(d.released)
		k.run(2 * time.Second)
		k.expect(1064, 0)
		k.expectTrouble("")
		if keys := d.expectRuns(k.t, "hung0", 2); keys[0] != keys[1] || k.key("hung0").State["late"] != nil {
			k.t.Errorf("the idempotency keys are %q, and the state is %s", keys, k.key("hung0").State)
		}
	})
}

func TestATimeoutUsesUpAnAttemptUnlessTheHandlerPostpones(t *testing.T) {
	simulate(t, "obeys", "retry: [1s], steps: [{handler: h, timeout: 5s}]", func(k *task) {
		k.handle = func(ctx context.Context, tx *processor.Tx) error {
			if <-ctx.Done(); tx.Key() == "k0" {
				return processor.Postpone(ctx.Err(), time.Second)
			}
			return processor.Reject(ctx.Err())
		}
		k.send("k", 2)
		k.run(time.Minute)
		if k.expect(0, 1); k.log.count("has not returned") > 0 {
			k.t.Error("a handler that obeys its context was told of as hung")
		}
		if l := k.key("k1").Letters[0]; l.Attempts != 2 || l.Error != "step h: the handler did not return within its timeout of 5s" {
			k.t.Errorf("the letter is %+v", l)
		}
	})
}

func TestLeakedHandlersAreBoundedAndHoldNoOtherStep(t *testing.T) {
	simulate(t, "all hang", `steps: [{handler: h, when: 'key != "other0"'}]`, func(k *task) {
		d := hang(k)
		k.send("hung", 1500)
		k.send("other", 1)
		k.run(20 * time.Minute)
		k.expect(1, 0)
		k.expectTrouble("each further one keeps its slot")
		if leaked := d.running.Load(); leaked < mostStragglers || leaked > mostStragglers+64 {
			k.t.Errorf("%d handlers hang", leaked)
		}
		k.handle = func(context.Context, *processor.Tx) error { return nil }
		close(d.released)
		k.run(2 * time.Second)
		k.expect(1501, 0)
	})
}

func TestAKeyWaitsForAHandlerThatOutlivedItsSession(t *testing.T) {
	simulate(t, "two sessions", "steps: [{handler: h, concurrency: 1}]", func(k *task) {
		d := hang(k)
		k.send("hung", 1)
		for range 2 {
			k.run(time.Second)
			k.newSession()
		}
		k.send("other", 1)
		k.run(5 * time.Minute)
		k.expect(1, 0)
		k.expectTrouble("hangs for 1 key")
		d.expectRuns(k.t, "hung0", 1)
		close(d.released)
		k.run(2 * time.Second)
		k.expect(2, 0)
	})
}

func TestSkipGivesUpARunningRecordButItsKeyWaitsForTheStep(t *testing.T) {
	simulate(t, "skip", "steps: [{handler: h, concurrency: 1, timeout: 1h}]", func(k *task) {
		d := hang(k)
		k.send("hung", 1)
		k.send("queued", 1)
		k.run(time.Second)
		for _, key := range []string{"hung0", "queued0"} {
			if audit := k.command(key, stored.Command{Action: stored.Skip}); !audit.Done || !strings.Contains(audit.Result, "may have acted") {
				k.t.Errorf("got %+v", audit)
			}
		}
		k.send("hung", 1)
		k.run(2 * time.Hour)
		k.expect(0, 2)
		k.expectAt("hung0", core.StepSkipped)
		d.expectRuns(k.t, "hung0", 1)
		if audit := k.command("hung0", stored.Command{Action: stored.Skip}); audit.Done {
			k.t.Error("a repeated skip gave up the key's next record")
		}
		close(d.released)
		k.run(time.Second)
		k.expect(1, 2)
		d.expectRuns(k.t, "queued0", 0)
		if status := k.key("hung0"); status.State["late"] != nil || status.Wait != stored.NotWaiting {
			k.t.Errorf("the key is %+v", status)
		}
	})
}

func TestRetryInterruptsARunningCall(t *testing.T) {
	for name, value := range map[string][]byte{"plain": nil, "corrected": []byte(`{"fixed":true}`)} {
		simulate(t, name, "retry: [], steps: [call: {url: 'http://a', timeout: 1h}]", func(k *task) {
			k.answer = failsUntil(time.Second, neverAnswer)
			k.send("k", 1)
			k.run(time.Second)
			retry := stored.Command{Action: stored.Retry, Value: value}
			if audit := k.command("k0", retry); audit.Done != (value == nil) || value != nil && !strings.Contains(audit.Result, "again with --record ") {
				k.t.Errorf("got %+v", audit)
			}
			if k.run(time.Second); value != nil {
				if calls := k.key("k0").Records[0].Calls; len(calls) != 1 || calls[0].Outcome != stored.Unknown || !k.command("k0", retry).Done {
					k.t.Errorf("the correction was not taken after the calls %+v", calls)
				}
				k.run(time.Second)
			}
			k.expect(1, 0)
		})
	}
}

func TestHandlersThatLeakTheTasksMemoryStopOnlyTheirOwnStep(t *testing.T) {
	const steps = `steps: [{handler: h, when: 'key startsWith "hung"'}, {when: 'key startsWith "k"', call: {url: 'http://a'}}]`
	simulate(t, "leak", steps, func(k *task) {
		d := hang(k)
		k.processor.LimitJobs(100<<10, nil)
		k.answer = failsUntil(20*time.Minute, 503)
		k.send("hung", 200)
		k.send("k", 20)
		k.run(21 * time.Minute)
		if k.expect(20, 0); d.running.Load() > 100 {
			k.t.Errorf("%d handlers hang, each with over 1 KiB", d.running.Load())
		}
		k.handle = func(context.Context, *processor.Tx) error { return nil }
		close(d.released)
		k.run(2 * time.Second)
		k.expect(220, 0)
	})
}
