package simulation

import (
	"sync"
	"testing/synctest"
	"time"

	"github.com/eosproc/eosproc/test/simulation/model"
)

// patience is how long, on the fake clock, a stage may take to come to rest once faults have stopped.
const patience = 90 * time.Second

// checker reads what has been committed, and returns the model's findings.
type checker func() []model.Finding

// disturb arms or causes one fault. burst sends a few records, for the fault to meet.
func (w *world) disturb(d dice, burst func()) {
	switch roll := d.IntN(100); {
	case roll < 35:
		choices := []effect{crashes, crashes, crashesLate, stops, loses, loses, delays, arrivesLate, arrivesLate}
		// Under TV1 no client can be safe from a copy that it never sent.
		if w.TV2 {
			choices = append(choices, replays)
		}
		w.arm(d, pick(d, w.transactionRequests()...), pick(d, choices...))
	case roll < 50:
		w.arm(d, pick(d, lifeCycleRequests...), pick(d, crashes, crashes, crashesLate, stops, loses, delays, arrivesLate))
		burst()
		w.bounce(d)
	case roll < 60:
		w.arm(d, diskWrite, pick(d, crashesOnIO, crashesOnIO, fillsTheDisk))
		burst()
		w.bounce(d)
	case roll < 67:
		w.zombie(d, burst)
	case roll < 85:
		w.answerWithError(d)
	case roll < 89:
		w.expireOffsets(d, burst)
	case roll < 94:
		burst()
		w.moveLeaders(d)
	default:
		burst()
		w.compact()
		w.bounce(d)
	}
}

// zombie keeps records coming while the group gives a process up, and while it wakes.
func (w *world) zombie(d dice, burst func()) {
	w.arm(d, pick(d, w.transactionRequests()...), pick(d, freezes, isolates))
	burst()
	time.Sleep(sessionTimeout)
	for range 3 {
		time.Sleep(d.between(100*time.Millisecond, time.Second))
		burst()
	}
}

// calm disarms the traps. Faults that have struck run their course.
func (w *world) calm() {
	time.Sleep(100 * time.Millisecond)
	w.log.Info("simulator: the faults stop")
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traps = nil
	for _, fault := range w.brokerErrors {
		fault.Remove()
		w.tally.add(brokerError, fault.Hits(), fault.Hits())
	}
	w.brokerErrors = nil
}

// judge fails the run for what time cannot mend, and returns the rest.
func (w *world) judge(check checker) (pending []model.Finding) {
	if w.failed() {
		return nil
	}
	for _, finding := range check() {
		if finding.Pending {
			pending = append(pending, finding)
		} else {
			w.fail("%v", finding)
		}
	}
	return pending
}

func (w *world) settle(check checker) {
	deadline := time.Now().Add(patience)
	for wait := 50 * time.Millisecond; !w.failed(); wait = min(2*wait, 800*time.Millisecond) {
		time.Sleep(wait)
		pending := w.judge(check)
		if len(pending) == 0 {
			return
		}
		if time.Now().After(deadline) {
			for _, finding := range pending {
				w.fail("%v", finding)
			}
		}
	}
}

func (w *world) shutDownCleanly(check checker) {
	w.shutDown()
	if !endsInTime(&w.engines) {
		w.fail("an engine did not stop")
	}
	endsInTime(&w.stragglers) // A JoinGroup may wait for ever.
	w.settle(check)
	w.client.Close()
	w.cluster.Close()
	synctest.Wait()
}

func endsInTime(group *sync.WaitGroup) bool {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}
