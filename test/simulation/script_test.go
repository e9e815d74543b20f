package simulation

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/test/simulation/model"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
)

// script is the play faults: rounds of faults under load, then calm, then an operator who ends every wait.
type script struct {
	*observer
	dice     dice
	producer *producer
	operator *operator
}

func playFaults(seed uint64) *world {
	chosen := newScenario(newDice(seed, 1))
	chosen.Slots = pick(newDice(seed, 6), 1, 2, keyCount)
	w := newObserver(newWorld(seed, chosen))
	w.topology = func(*process) *plan.Plan {
		return w.parse(w.stage(), topology.Options{Handlers: []processor.Handler{w.service.newHandler()}})
	}
	s := &script{
		observer: w, dice: newDice(seed, 3),
		producer: &producer{observer: w, dice: newDice(seed, 4), partitions: w.Partitions},
		operator: &operator{observer: w, dice: newDice(seed, 5), answered: map[string]bool{}, retried: map[int]bool{}},
	}
	w.validateSink()
	w.start(w.stageInstances()...)
	s.storm()
	s.calm()
	s.settle(s.check) // Keys that wait by right still do, so this shows that the others went on alone.
	close(w.service.recovered)
	for s.settle(s.check); !w.failed() && s.operator.clearUp(); {
		s.settle(s.check)
	}
	if held := w.history.Held(); held > 0 && !w.failed() {
		w.fail("broken promise (%s): %d records are held after every wait was ended", model.Drains, held)
	}
	s.shutDownCleanly(s.check)
	return w.world
}

func (s *script) storm() {
	if s.dice.percent(70) {
		// Without this pause, the first faults would meet the stage's first start.
		time.Sleep(time.Second)
	}
	for range 3 + s.dice.IntN(4) {
		s.round()
		s.judge(s.check)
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
	s.disturb(d, burst)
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
	defer s.makeUnreadable(model.Source, []int32{0, 1}[:s.Partitions]...).Remove()
	for _, step := range []func(){s.producer.burst, s.producer.burst, s.producer.addPartition, s.producer.burst, s.producer.burst} {
		step()
	}
	time.Sleep(4 * time.Second) // The stage finds the new partition.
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

func (s *script) check() []model.Finding {
	s.observe()
	return s.history.Check()
}
