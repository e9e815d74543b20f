//go:build unix

package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/eosproc/eosproc/test/integration/audit"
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

// checkOrders checks every sink of the orders stage.
func (s *scene) checkOrders(events []audit.Event) {
	s.Helper()
	payments, merchants := audit.NewChecker(), audit.NewChecker()
	for _, e := range events {
		if strings.HasPrefix(e.Type(), "PAYMENT_") {
			payments.Expect(e, e.Key(), e.Value())
		}
		if e.Type() == "PAYMENT_SUCCESS" {
			merchants.Expect(e, []byte(e.Merchant()), fmt.Appendf(nil, `{"order":"%s","amount":%s}`, e.Key(), e.Amount()))
		}
	}
	s.check("out", audit.Copies(events))
	s.check("payments", payments)
	s.check("merchants", merchants)
	s.expectLetters("seq", nil)
}

// A storm sends a load in rounds, and lets a fault strike in the middle of each.
type storm struct {
	*scene
	instances []*instance
	victim    int // the next instance to kill
	deliver   func([]audit.Event)
	unsent    []audit.Event
	rounds    int // still to come
}

// newStorm starts instances of a topology with a stage "seq" and a source "in". The test must then
// play exactly so many rounds.
func (s *scene) newStorm(instances int, load []audit.Event, rounds int) *storm {
	s.Helper()
	st := &storm{scene: s, unsent: load, rounds: rounds, deliver: func(events []audit.Event) { s.sendEvents("in", events) }}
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
	share := st.unsent[:len(st.unsent)/st.rounds]
	st.unsent, st.rounds = st.unsent[len(share):], st.rounds-1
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
		in.kill()
		meddle(in)
		st.instances[st.victim] = st.start(in.name)
	})
	st.victim = (st.victim + 1) % len(st.instances)
}
