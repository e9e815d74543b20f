package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/test/kit/topic"
	"github.com/eosproc/eosproc/test/simulation/model"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
)

const feederLetters = feederGroup + ".dead-letters"

// timedRun is one run of a timetable.
type timedRun struct {
	*world
	timing   timing
	table    *timetable
	dice     dice
	compiled *plan.Plan
	// stalledUntil is when the stages' handler answers again, in Unix nanoseconds.
	stalledUntil atomic.Int64
	// got and fed are what the stage and the feeder have committed, by key.
	got, fed map[string]model.Outcome
}

// playDeadlines sends one input twice: to stages that run live, and to stages that meet outages and backlogs
// longer than every deadline. Both must give what the model works out from the input's times.
func playDeadlines(seed uint64) *world {
	s := newTiming(newDice(seed, 1))
	table := newTimetable(newDice(seed, 4), s)
	live := newTimedRun(seed, s, table)
	live.send(func() { time.Sleep(time.Second) })
	if live.shutDownCleanly(live.check); live.failed() {
		return live.world
	}
	r := newTimedRun(seed, s, table)
	r.send(r.delay)
	if s.Replayed && !r.failed() {
		r.replay()
	}
	r.shutDownCleanly(r.check)
	return r.world
}

func newTimedRun(seed uint64, s timing, table *timetable) *timedRun {
	r := &timedRun{
		world: newWorld(seed, s.scenario), timing: s, table: table, dice: newDice(seed, 3),
		got: map[string]model.Outcome{}, fed: map[string]model.Outcome{},
	}
	r.log.Info("simulator: the topology", "timing", fmt.Sprintf("%+v", s))
	r.compiled = r.parse(s.stages(), topology.Options{Handlers: []processor.Handler{processor.Handle("delay", r.handle)}})
	r.topology = func(p *process) *plan.Plan { return p.share(r.compiled) }
	if s.Chained {
		_, err := r.admin.CreateTopic(context.Background(), s.Partitions, 1, nil, feederSource)
		r.must(err)
		r.start(otherInstance)
	}
	r.start(r.stageInstances()...)
	return r
}

func (r *timedRun) handle(ctx context.Context, _ *processor.Tx, _ model.Timed) error {
	if stall := time.Until(time.Unix(0, r.stalledUntil.Load())); stall > 0 && r.Waits {
		return await(ctx, time.After(stall))
	}
	return nil
}

// send goes through the timetable, calls meanwhile again and again, and lets the stages come to rest.
func (r *timedRun) send(meanwhile func()) {
	// Such records must be sent to a stage that is running.
	if r.timing.Backfilled {
		time.Sleep(sessionTimeout)
	}
	var done atomic.Bool
	s := &sender{world: r.world, timing: r.timing, dice: newDice(r.dice.Uint64(), 0)}
	go func() {
		s.run(r.table)
		done.Store(true)
	}()
	for !done.Load() {
		meanwhile()
	}
	r.calm()
	r.settle(r.check)
}

// delay causes one outage or backlog, or one of the faults of every play.
func (r *timedRun) delay() {
	d, unit := r.dice, r.timing.Unit
	time.Sleep(d.between(0, 2*unit))
	long := d.between(2*unit, 6*unit)
	// An outage loses the stage's own notes of when records came, which are all that places a backfill.
	backlogs := []func(time.Duration){r.hidePartition, r.stall}
	outages := []func(time.Duration){r.stopStage, r.stopStage, r.hidePartition, r.stall, r.fault, r.fault}
	switch {
	case r.timing.Backfilled:
		pick(d, backlogs...)(long)
	case r.timing.Chained && d.percent(35):
		r.outage("the earlier stage is down", long, otherInstance)
	default:
		pick(d, outages...)(long)
	}
}

func (r *timedRun) stopStage(long time.Duration) {
	instances := r.stageInstances()
	r.outage("the stage is down", long, pick(r.dice, instances, instances, instances[:1])...)
}

func (r *timedRun) outage(name string, long time.Duration, instances ...int) {
	r.count(name, false)
	defer r.keepDown(r.dice, instances...)()
	time.Sleep(long)
}

func (r *timedRun) hidePartition(long time.Duration) {
	topic := pick(r.dice, r.timing.source(), r.timing.source(), model.Source, inbox)
	defer r.makeUnreadable(topic, r.dice.Int32N(r.Partitions)).Remove()
	time.Sleep(long)
}

func (r *timedRun) stall(long time.Duration) {
	if r.Waits {
		r.log.Info("simulator: the handler stalls", "duration", long)
		r.count("the handler stalls", false)
		r.stalledUntil.Store(time.Now().Add(long).UnixNano())
		time.Sleep(long / 2)
	}
}

func (r *timedRun) fault(time.Duration) {
	r.disturb(r.dice, func() { time.Sleep(300 * time.Millisecond) })
}

// replay has the stage read its whole source again with no state, which must give the same outputs again.
func (r *timedRun) replay() {
	resume := r.keepDown(r.dice, r.stageInstances()...)
	r.reset(r.compiled, reset.Request{To: toStart, ClearState: true})
	clear(r.got)
	resume()
	r.delay()
	r.calm()
	r.settle(r.check)
}

func (r *timedRun) check() (findings []model.Finding) {
	synctest.Wait()
	written := []string{"all", deadLetters}
	if r.timing.Chained {
		written, findings = append(written, model.Source, feederLetters), r.unfinished(feederGroup, feederSource)
	}
	findings = append(findings, r.unfinished(group, model.Source)...)
	if open := r.openTransactions(written...); open != nil {
		return open
	}
	r.readCommitted(r.note, written...)
	atRest := len(findings) == 0
	for _, key := range r.table.early {
		findings = append(findings, key.Check(r.fed[key.Name], atRest)...)
	}
	for _, key := range r.table.keys {
		findings = append(findings, key.Check(r.got[key.Name], atRest)...)
	}
	return findings
}

func (r *timedRun) note(record *kgo.Record) {
	outcomes, key, input := r.got, string(record.Key), int(number(record, "input"))
	if record.Topic == model.Source || record.Topic == feederLetters {
		outcomes = r.fed
	}
	o := outcomes[key]
	switch reason := topic.Header(record, "eosproc.reason"); {
	case key == "decoy":
		r.fail("broken promise (%s): an aborted record reached %s", model.Once, record.Topic)
	case reason == "":
		o.Outputs = append(o.Outputs, model.Counted{Input: input, Count: number(record, "count")})
	case reason == "late":
		o.Late = append(o.Late, input)
		slices.Sort(o.Late)
	default:
		r.fail("broken promise (%s): input %d was dead-lettered without cause: %s", model.Accounted, input, topic.Header(record, "eosproc.error"))
	}
	outcomes[key] = o
}
