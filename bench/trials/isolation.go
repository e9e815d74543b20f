package trials

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/topic"
)

// Healthy names the part of a trial before its fault.
const Healthy = "healthy"

const (
	// slots is the call's `concurrency`, which each task has for itself.
	slots = 64
	// callTime lets half of a task's slots carry 1,280 calls a second.
	callTime = 25 * time.Millisecond
)

// An ailment is a fault that blocks some keys, its victims, for as long as it lasts.
type ailment struct {
	// pick chooses the victims among the keys from this id on, which are yet to be sent.
	pick func(first int64, partitions int32) func(id int64) bool
	// answer takes the service's place for a victim. Healed is closed when the fault ends.
	answer func(w http.ResponseWriter, healed <-chan struct{})
	// call has further settings of the call.
	call string
	// sinkLimit, if set, is the sink's max.message.bytes while the fault lasts.
	sinkLimit int
	// hangs is set if every victim must have a call open when the window ends.
	hangs bool
}

var (
	// Poisoned has the service answer 500 for one key in a hundred.
	Poisoned = ailment{
		pick:   oneInAHundred,
		answer: func(w http.ResponseWriter, _ <-chan struct{}) { w.WriteHeader(http.StatusInternalServerError) },
	}.trial

	// Oversized gives one key in a hundred an output that the sink's broker does not accept. The limit falls
	// while the stage runs, so that eosproc cannot know of it and does send such an output.
	Oversized = ailment{
		pick:      oneInAHundred,
		answer:    func(w http.ResponseWriter, _ <-chan struct{}) { fmt.Fprint(w, approval(noise(128<<10))) },
		sinkLimit: 64 << 10,
	}.trial

	// Hung has calls that get no answer fill half of every task's slots. No timeout frees them.
	Hung = ailment{
		pick: halfOfTheSlots,
		answer: func(w http.ResponseWriter, healed <-chan struct{}) {
			<-healed
			fmt.Fprint(w, approval(""))
		},
		call: "timeout: 1h", hangs: true,
	}.trial
)

func oneInAHundred(first int64, _ int32) func(int64) bool {
	return func(id int64) bool { return id >= first && (id-first)%100 == 0 }
}

func halfOfTheSlots(first int64, partitions int32) func(int64) bool {
	victims, ofTask := map[int64]bool{}, make([]int, partitions)
	for id := first; len(victims) < slots/2*int(partitions); id++ {
		if task := topic.PartitionOf(fmt.Append(nil, keyPrefix, id), partitions); ofTask[task] < slots/2 {
			ofTask[task]++
			victims[id] = true
		}
	}
	return func(id int64) bool { return victims[id] }
}

// noise is text that snappy cannot shorten.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// trial paces the load through one instance for a window without the fault, and then for a window with
// it. The second starts with the fault, so whatever it costs eosproc to find the victims counts. At last
// the fault ends and an operator retries, after which the victims' events too must be there in order.
func (a ailment) trial(ctx context.Context, setup Setup, o *Outcomes) error {
	t := &isolation{ailment: a, outcomes: o, healed: make(chan struct{})}
	t.blocked.Store(&nobody)
	service, err := startService(t.serve)
	if err != nil {
		return err
	}
	defer service.close()
	t.stage = &stage{
		Setup: setup, memory: "1GiB", hasLetters: true,
		settings: service.steps(fmt.Sprint("concurrency: ", slots, ", ", a.call)), sinkSettings: "headers: {note: reply.body.note}",
	}
	return t.run(ctx, t.measure)
}

type isolation struct {
	ailment
	*stage
	outcomes *Outcomes
	// blocked says which keys are victims now.
	blocked atomic.Pointer[func(key []byte) bool]
	// open counts the victims' calls that have no answer yet.
	open   atomic.Int64
	healed chan struct{}
}

var nobody = func([]byte) bool { return false }

func (t *isolation) serve(w http.ResponseWriter, r *http.Request) {
	if !(*t.blocked.Load())([]byte(r.URL.Path)) {
		answering(callTime, approval(""))(w, r)
		return
	}
	t.open.Add(1)
	defer t.open.Add(-1)
	time.Sleep(callTime)
	t.answer(w, t.healed)
}

func (t *isolation) measure(ctx context.Context, r *bench.Run) error {
	if _, err := r.StartOn(ctx, t.Load.Rate); err != nil {
		return err
	}
	if _, err := r.Pace(ctx, t.Window/6, nobody); err != nil {
		return err
	}
	healthy, err := r.Pace(ctx, t.Window, nobody)
	if err != nil {
		return err
	}
	t.outcomes.note(Healthy)(healthy, nil)
	if err := t.suffer(ctx, r); err != nil {
		return err
	}
	if err := t.retryAll(ctx, r); err != nil {
		return err
	}
	return r.Finish(ctx, true)
}

// suffer measures the window with the fault, and then ends the fault.
func (t *isolation) suffer(ctx context.Context, r *bench.Run) error {
	isVictim := t.pick(r.Generator().Counts().Keys+1, t.Load.Partitions)
	blocked := func(key []byte) bool { return isVictim(load.NumberAfter(key, keyPrefix)) }
	t.blocked.Store(&blocked)
	defer close(t.healed)
	defer t.blocked.Store(&nobody)
	if err := t.limitSink(ctx, t.sinkLimit); err != nil {
		return err
	}
	result, err := r.Pace(ctx, t.Window, blocked)
	t.outcomes.note(Instance)(result, err)
	switch {
	case err != nil:
		return err
	case result.Blocked == 0:
		return errors.New("the fault met no event; give the trial a longer window")
	case t.hangs:
		return await(ctx, t.halfHang)
	}
	return t.limitSink(ctx, 1<<20)
}

func (t *isolation) halfHang() error {
	if open, half := t.open.Load(), int64(slots/2*t.Load.Partitions); open != half {
		return fmt.Errorf("%d calls hang, and %d should", open, half)
	}
	return nil
}

func (t *isolation) limitSink(ctx context.Context, bytes int) error {
	if t.sinkLimit == 0 {
		return nil
	}
	return t.Configure(ctx, t.sink(0), "max.message.bytes", strconv.Itoa(bytes))
}

// retryAll repeats the command for as long as a record fails again or is held, as the end of a fault may
// take a moment to reach the instance.
func (t *isolation) retryAll(ctx context.Context, r *bench.Run) error {
	return await(ctx, func() error {
		if _, _, err := t.operate(ctx, 0, "retry", "--all"); err != nil {
			return err
		}
		return t.metricIs(ctx, `eosproc_lifetime_records{fate="released"`, r.Generator().Counts().Unique)
	})
}
