//go:build unix

package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/eosproc/eosproc/test/kit/load"
)

// pause separates the bursts of a paced load.
const pause = 20 * time.Millisecond

// orders is the stage of the example topology.
const orders = `
  - name: seq
    source: {topic: @in}
    key: value.orderNo
    order: {sequence: value.sequenceNo}
    steps:
      - transitions:
          event: value.eventType
          start: NEW
          states:
            NEW:     {ORDER_CREATED: CREATED}
            CREATED: {PAYMENT_SUCCESS: PAID, PAYMENT_FAILED: CREATED}
            PAID:    {ORDER_SHIPPED: SHIPPED}
            SHIPPED: {ORDER_DELIVERED: DELIVERED}
    sinks:
      - topic: @out
      - topic: @payments
        when: value.eventType startsWith "PAYMENT_"
      - topic: @merchants
        when: value.eventType == "PAYMENT_SUCCESS"
        key: value.data.merchantId
        value: {order: key, amount: value.data.amount}
`

// paymentsSink and merchantsSink say what the orders stage writes to its second and third sinks.
var (
	paymentsSink = load.Sink{
		Identify: unchanged.Identify, Render: unchanged.Render,
		Takes: func(e load.Event) bool { return strings.HasPrefix(eventType(e), "PAYMENT_") },
	}
	merchantsSink = load.Sink{
		Takes: func(e load.Event) bool { return e.Number == paymentNumber },
		Identify: func(value []byte) (load.Event, bool) {
			e, ok := unchanged.Identify(value)
			return load.Event{KeyID: e.KeyID, Number: paymentNumber}, ok
		},
		Render: func(b []byte, e load.Event) (key, value []byte) {
			return merchantOf(e), fmt.Appendf(b, `{"order":"%s","amount":%s}`, orderKey(e), amountOf(e))
		},
	}
)

// checkOrders checks every sink of the orders stage.
func (s *scene) checkOrders(events []load.Record) {
	s.Helper()
	s.check("out", unchanged, events)
	s.check("payments", paymentsSink, events)
	s.check("merchants", merchantsSink, events)
	s.expectLetters("seq", nil)
}

// A storm sends a load in rounds, and lets a fault strike in the middle of each.
type storm struct {
	*scene
	instances []*instance
	// victim is the next instance to kill.
	victim     int
	deliver    func([]load.Record)
	unsent     []load.Record
	roundsLeft int
}

// newStorm starts instances of a topology with a stage "seq" and a source "in". The test must then
// play exactly so many rounds.
func (s *scene) newStorm(instances int, events []load.Record, rounds int) *storm {
	s.Helper()
	st := &storm{scene: s, unsent: events, roundsLeft: rounds, deliver: func(burst []load.Record) { s.sendEvents("in", burst) }}
	for i := range instances {
		st.instances = append(st.instances, s.start(fmt.Sprint("instance-", i)))
	}
	st.awaitAll()
	return st
}

func (st *storm) awaitAll() {
	st.Helper()
	st.awaitMembers("seq", len(st.instances))
	for _, in := range st.instances {
		in.awaitTasks(1)
	}
}

// round sends its share of the load in bursts. The fault follows one of them by a few milliseconds,
// while that burst's transactions are under way.
func (st *storm) round(fault func()) {
	st.Helper()
	const bursts = 12
	share := st.unsent[:len(st.unsent)/st.roundsLeft]
	st.unsent, st.roundsLeft = st.unsent[len(share):], st.roundsLeft-1
	for i := range bursts {
		st.deliver(share[len(share)*i/bursts : len(share)*(i+1)/bursts])
		if i == bursts*2/3 {
			time.Sleep(rand.N(pause / 2))
			fault()
		}
		time.Sleep(pause)
	}
}

// kills plays rounds that each kill -9 the next instance, once it is at work, and start it again.
func (st *storm) kills(count int) {
	st.Helper()
	for range count {
		st.killThen(func(*instance) {})
	}
}

func (st *storm) killThen(meddle func(dead *instance)) {
	st.Helper()
	in := st.instances[st.victim].awaitTasks(1)
	st.round(func() {
		in.Kill()
		meddle(in)
		st.instances[st.victim] = st.start(in.name)
	})
	st.victim = (st.victim + 1) % len(st.instances)
}
