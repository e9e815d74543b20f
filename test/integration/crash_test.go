//go:build unix

package integration

import (
	"syscall"
	"testing"
)

func TestKillsWipeAndZombie(t *testing.T) {
	s := newScene(t, orders)
	s.create("in", 6)
	events, kills := disordered(scaled(10_000, 100_000)), scaled(6, 20)
	st := s.newStorm(3, events, kills+3)

	st.kills(kills / 2)
	st.killThen(func(dead *instance) { s.wipe(dead.name) })
	st.awaitAll()

	zombie := st.instances[st.victim]
	st.round(func() { zombie.signal(syscall.SIGSTOP) })
	s.awaitMembers("seq", 2)
	s.awaitNoLag("seq", "in") // The others have then taken over its tasks.
	st.round(func() { zombie.signal(syscall.SIGCONT) })
	st.awaitAll()
	st.round(func() {})

	st.kills(kills - kills/2 - 1)
	s.awaitNoLag("seq", "in")
	s.checkOrders(events)
}

func TestChainedStagesSurviveKills(t *testing.T) {
	s := newScene(t, `
  - name: seq
    source: {topic: @in}
    order: {sequence: value.sequenceNo}
    sinks:
      - topic: @ordered
  - name: copy
    source: {topic: @ordered}
    sinks:
      - topic: @out
`)
	s.create("in", 3)
	events := disordered(2000)
	s.newStorm(1, events, 2).kills(2)
	s.awaitNoLag("seq", "in")
	s.awaitNoLag("copy", "ordered")
	s.check("ordered", unchanged, events)
	s.check("out", unchanged, events)
}

func TestSIGTERMHandsOver(t *testing.T) {
	s := newScene(t, orders)
	s.create("in", 4)
	events := disordered(2000)
	st := s.newStorm(2, events, 1)
	st.round(func() {
		st.instances[0].stop()
		group, err := s.group("seq")
		s.must(err)
		if len(group.Members) > 1 {
			t.Error("the instance exited without leaving its group, so its tasks wait for the session timeout")
		}
	})
	s.awaitNoLag("seq", "in")
	s.checkOrders(events)
}

func TestTasksThatStayRunThroughARebalance(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 6)
	events := disordered(2000)
	st := s.newStorm(1, events, 2)
	first := st.instances[0].awaitTasks(6)

	var second *instance
	st.round(func() { second = s.start("second") })
	second.awaitTasks(3)
	st.round(second.stop)
	first.awaitTasks(9)

	s.awaitNoLag("seq", "in")
	s.check("out", unchanged, events)
	if count, _ := first.entries(); count != 9 {
		t.Errorf("tasks came in %d times, want 6 at the start and the 3 that came back", count)
	}
}
