//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/chaos/ledger"
	"github.com/eosproc/eosproc/test/kit/metrics"
	"github.com/eosproc/eosproc/test/kit/proxy"
)

const (
	// recoveryRate is the number of events a second.
	recoveryRate = 2000
	settleTime   = 3 * time.Second
)

// A recoveryCase is one way for an instance's tasks to lose their owner.
type recoveryCase struct {
	Name   string  `json:"case"`
	Target float64 `json:"target_seconds"`
	// Trials has the shortest time first.
	Trials []float64 `json:"seconds"`

	clean, restarts bool
}

type recoveryReport struct {
	Kafka string          `json:"kafka"`
	Cases []*recoveryCase `json:"cases"`
	findings
}

// runRecovery uses two instances, so that after a first handover the one that stays has every store.
func runRecovery(ctx context.Context, o options) (result, error) {
	o.commitInterval = "auto"
	r, err := startRig(ctx, o, 2)
	if err != nil {
		return nil, err
	}
	defer r.close()
	outputs := r.followOutputs()
	if _, err := r.startSender(recoveryRate, 10*time.Millisecond); err != nil {
		return nil, err
	}
	report := &recoveryReport{Kafka: o.version, Cases: []*recoveryCase{
		{Name: "clean handover", Target: 1, clean: true},
		{Name: "kill -9 and restart in place", Target: 3, restarts: true},
		{Name: "dies for good", Target: 15},
	}}
	if _, err := r.trial(report.Cases[0], outputs); err != nil {
		return nil, err
	}
	for _, c := range report.Cases {
		for range o.trials {
			took, err := r.trial(c, outputs)
			if err != nil {
				return nil, err
			}
			log.Printf("%s: %v", c.Name, took.Round(time.Millisecond))
			c.Trials = append(c.Trials, took.Seconds())
		}
		slices.Sort(c.Trials)
		report.require(slices.Max(c.Trials) < c.Target, "%s took %.2f s at worst; the target is %v s", c.Name, slices.Max(c.Trials), c.Target)
	}
	return report, nil
}

// trial times from the signal until every task of the victim has committed an output that the victim
// cannot have made, since its input was sent after the victim's exit.
func (r *rig) trial(c *recoveryCase, outputs *outputs) (time.Duration, error) {
	victim := r.instances[1]
	if err := r.await("the instances to share the tasks", r.balanced); err != nil {
		return 0, err
	}
	r.sleep(settleTime)
	page, err := metrics.Scrape(r.ctx, victim.http)
	if err != nil {
		return 0, err
	}
	struck, err := r.remove(victim, c.clean)
	if err != nil {
		return 0, err
	}
	outputs.expectAfter(time.Now(), runningTasks(page))
	if c.restarts {
		if err := victim.start(); err != nil {
			return 0, err
		}
	}
	var resumed time.Time
	err = r.await("output to resume", func(context.Context) (err error) {
		resumed, err = outputs.resumed()
		return err
	})
	if !c.restarts {
		err = cmp.Or(err, victim.start())
	}
	return resumed.Sub(struck), err
}

// remove stops an instance, or kills it with a transaction open, which is the slowest case for readers.
func (r *rig) remove(in *instance, clean bool) (at time.Time, err error) {
	if clean {
		return time.Now(), in.process.Stop(patience)
	}
	end, err := (&fault{rig: r}).catch(func(q proxy.Request) bool { return q.Client == in.number && q.Key == kmsg.EndTxn })
	if err != nil {
		return at, err
	}
	defer end.Drop()
	defer in.process.Kill()
	return time.Now(), nil
}

// outputs follows the first sink, where each partition is written by the task of its number.
type outputs struct {
	mu sync.Mutex
	// waiting lists the tasks that have yet to commit the output of an input sent later than after.
	waiting []int32
	after   time.Time
	// last is when a task last left waiting.
	last time.Time
}

func (r *rig) followOutputs() *outputs {
	o := &outputs{}
	r.follow(ledger.Sinks[0].Topic, func(record *kgo.Record) { o.see(record.Partition, record.Timestamp) })
	return o
}

func (o *outputs) see(task int32, sent time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.Index(o.waiting, task); i >= 0 && sent.After(o.after) {
		o.waiting, o.last = slices.Delete(o.waiting, i, i+1), time.Now()
	}
}

func (o *outputs) expectAfter(after time.Time, tasks []int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.after, o.waiting, o.last = after, tasks, time.Time{}
}

func (o *outputs) resumed() (time.Time, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) > 0 || o.last.IsZero() {
		return o.last, fmt.Errorf("the tasks %v are silent", o.waiting)
	}
	return o.last, nil
}

func (r *recoveryReport) markdown(w io.Writer) {
	table(w, "case, on Kafka "+r.Kafka, "trials", "median", "worst", "target")
	seconds := func(s float64) string { return fmt.Sprintf("%.2f s", s) }
	for _, c := range r.Cases {
		n := len(c.Trials)
		row(w, c.Name, n, seconds((c.Trials[(n-1)/2]+c.Trials[n/2])/2), seconds(c.Trials[n-1]), fmt.Sprintf("%v s", c.Target))
	}
}
