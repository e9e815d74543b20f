package simulation

import (
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/simulation/model"
)

// patience is how long, on the fake clock, a stage may take to come to rest once faults have stopped.
const patience = 90 * time.Second

// script plays a run: rounds of faults under load, then calm, then an operator who ends every wait.
type script struct {
	*world
	dice     dice
	producer *producer
	operator *operator
}

func simulate(seed uint64) *world {
	w := newWorld(seed)
	s := &script{
		world: w, dice: newDice(seed, 3),
		producer: &producer{world: w, dice: newDice(seed, 4), partitions: w.Partitions},
		operator: &operator{world: w, dice: newDice(seed, 5), answered: map[string]bool{}, retried: map[int]bool{}},
	}
	for instance := range w.Instances {
		w.engines.Go(func() { w.supervise(instance) })
	}
	s.storm()
	s.calm()
	s.settle() // keys that wait by right still do, so this shows that the others went on alone
	close(w.service.recovered)
	for s.settle(); !w.failed() && s.operator.clearUp(); {
		s.settle()
	}
	if held := w.history.Held(); held > 0 && !w.failed() {
		w.fail("broken promise (%s): %d records are held after every wait was ended", model.Drains, held)
	}
	s.shutDownCleanly()
	return w
}

func (s *script) storm() {
	if s.dice.percent(70) {
		time.Sleep(time.Second) // or else the first faults meet the stage's first start
	}
	for range 3 + s.dice.IntN(4) {
		s.round()
		s.judge()
	}
	if !s.TV2 && s.Brokers > 1 {
		s.lateCommit()
	}
	for extra := 0; !s.hitWorkInFlight() && !s.failed(); extra++ {
		if extra == 60 {
			s.fail("no fault hit work in flight")
		}
		s.arm(s.dice, pick(s.dice, s.transactionRequests()...), crashes)
		s.producer.burst()
		time.Sleep(time.Second)
	}
	s.producer.finish()
}

func (s *script) round() {
	d, burst := s.dice, s.producer.burst
	switch roll := d.IntN(100); {
	case roll < 35:
		choices := []effect{crashes, crashes, crashesLate, stops, loses, loses, delays, arrivesLate, arrivesLate}
		if s.TV2 { // under TV1 no client can be safe from a copy that it never sent
			choices = append(choices, replays)
		}
		s.arm(d, pick(d, s.transactionRequests()...), pick(d, choices...))
	case roll < 50:
		s.arm(d, pick(d, lifeCycleRequests...), pick(d, crashes, crashes, crashesLate, stops, loses, delays, arrivesLate))
		burst()
		s.bounce(d)
	case roll < 60:
		s.arm(d, diskWrite, pick(d, crashesOnIO, crashesOnIO, fillsTheDisk))
		burst()
		s.bounce(d)
	case roll < 67:
		s.zombie()
	case roll < 85:
		s.refuse(d)
	case roll < 89:
		s.expireOffsets(d, burst)
	case roll < 94:
		burst()
		s.moveLeaders(d)
	default:
		burst()
		s.compact()
		s.bounce(d)
	}
	burst()
	if d.percent(40) {
		s.operator.meddle(s.producer.withheld)
	}
	if d.percent(40) {
		s.grow()
		burst()
	}
	time.Sleep(pick(d, 5*time.Millisecond, 60*time.Millisecond, 300*time.Millisecond, 1200*time.Millisecond))
}

// grow adds a partition to the source, once the stage has chosen its homes. Often the old partitions cannot
// be read for a while, so that a key's newer records reach its home before its older ones.
func (s *script) grow() {
	if s.observe(); !s.Grows || s.homes == 0 || s.producer.partitions > s.Partitions {
		return
	}
	if s.dice.percent(40) {
		s.producer.addPartition()
		return
	}
	unreadable := s.cluster.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch}, Topic: model.Source, Partitions: []int32{0, 1}[:s.Partitions], Err: kerr.ReplicaNotAvailable, Count: -1,
	})
	defer unreadable.Remove()
	for _, step := range []func(){s.producer.burst, s.producer.burst, s.producer.addPartition, s.producer.burst, s.producer.burst} {
		step()
	}
	time.Sleep(4 * time.Second) // the stage finds the new partition
}

// zombie keeps records coming while the group gives a process up, and while it wakes.
func (s *script) zombie() {
	s.arm(s.dice, pick(s.dice, s.transactionRequests()...), pick(s.dice, freezes, isolates))
	s.producer.burst()
	time.Sleep(sessionTimeout)
	for range 3 {
		time.Sleep(s.dice.between(100*time.Millisecond, time.Second))
		s.producer.burst()
	}
}

// lateCommit aims an old EndTxn between the two Produce requests of a later transaction (KAFKA-17754),
// which chance alone would seldom do.
func (s *script) lateCommit() {
	for broker, topic := range []string{changelog, "all"} {
		for _, p := range s.cluster.PartitionInfos(topic) {
			s.must(s.cluster.MoveTopicPartition(topic, p.Partition, int32(broker)))
		}
	}
	for range 2 {
		s.set(&trap{kind: kmsg.EndTxn, effect: arrivesLate, produces: 1 + s.dice.IntN(3), duration: 2 * time.Second})
		s.producer.burst()
		time.Sleep(500 * time.Millisecond)
	}
}

func (s *script) hitWorkInFlight() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(effects, func(e effect) bool { return s.tally[string(e)].inFlight > 0 })
}

// calm disarms the traps. Faults that have struck run their course.
func (s *script) calm() {
	time.Sleep(100 * time.Millisecond)
	s.log.Info("simulator: the faults stop")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.traps = nil
	for _, refusal := range s.refusals {
		refusal.Remove()
		s.tally.add(brokerError, refusal.Hits(), refusal.Hits())
	}
}

// judge fails the run for what time cannot mend, and returns the rest.
func (s *script) judge() (pending []model.Finding) {
	if s.failed() {
		return nil
	}
	s.observe()
	for _, finding := range s.history.Check() {
		if finding.Pending {
			pending = append(pending, finding)
		} else {
			s.fail("%v", finding)
		}
	}
	return pending
}

func (s *script) settle() {
	deadline := time.Now().Add(patience)
	for wait := 50 * time.Millisecond; !s.failed(); wait = min(2*wait, 800*time.Millisecond) {
		time.Sleep(wait)
		pending := s.judge()
		if len(pending) == 0 {
			return
		}
		if time.Now().After(deadline) {
			for _, finding := range pending {
				s.fail("%v", finding)
			}
		}
	}
}

func (s *script) shutDownCleanly() {
	s.shutDown()
	if !endsInTime(&s.engines) {
		s.fail("an engine did not stop")
	}
	endsInTime(&s.stragglers) // a JoinGroup may wait for ever
	s.settle()
	s.client.Close()
	s.cluster.Close()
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
