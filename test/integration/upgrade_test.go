//go:build unix

package integration

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/load"
	"github.com/eosproc/eosproc/test/kit/topic"
)

const runANewer = "run a newer eosproc"

func (in *instance) awaitSaying(words string) *instance {
	in.s.Helper()
	in.s.eventually(func() error {
		if !strings.Contains(in.Log(), words) {
			return fmt.Errorf("instance %s has not logged %q", in.name, words)
		}
		return nil
	})
	return in
}

func (s *scene) awaitReady(addr string) {
	s.Helper()
	s.eventually(func() error {
		response, err := http.Get("http://" + addr + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("/readyz answers %s", response.Status)
		}
		return nil
	})
}

// Of three released instances one is stopped, one killed, and the last frozen until after the upgrade.
func TestUpgradeRollsUnderLoad(t *testing.T) {
	s := newReleaseScene(t, orders)
	s.create("in", 6)
	events := disordered(scaled(3000, 50_000))
	st := s.newStorm(3, events, 6)
	// Strays keep the inbox in use.
	st.deliver = func(events []load.Record) { s.sendAstray("in", recordsOf(events)...) }
	stopped, killed, zombie := st.instances[0], st.instances[1], st.instances[2]
	s.upgrade()

	var first *instance
	st.round(func() {
		stopped.stop()
		addr := s.serveHTTP()
		first, s.settings = s.start(stopped.name), ""
		s.awaitReady(addr)
	})
	st.round(func() {
		killed.Kill()
		s.start(killed.name).awaitSaying("waiting to upgrade")
	})
	s.awaitMembers("seq", 1)
	s.awaitNoLag("seq", "in") // The release has kept the stage going.
	s.operate(0, "status").says("stored data is in format 1", "wait until the last of those has stopped")
	s.operateRelease(0, "status")

	zombie.AllowExit()
	st.round(func() { zombie.signal(syscall.SIGSTOP) })
	st.round(func() {})
	s.awaitNoLag("seq", "in")
	first.awaitTasks(1)
	st.round(func() { zombie.signal(syscall.SIGCONT) })
	zombie.expectFailure("format 2", runANewer)
	st.round(func() {})
	s.awaitNoLag("seq", "in")
	s.checkOrders(events)
	s.operate(0, "verify")
}

func TestUpgradeOpensWhatTheReleaseStored(t *testing.T) {
	s := newReleaseScene(t, "")
	var healed atomic.Bool
	service := s.callService("[1h]", func(context.Context, subject, int) int {
		if healed.Load() {
			return http.StatusOK
		}
		return http.StatusConflict
	})
	s.stages = strings.Replace(s.stages, "      - call:", `      - require: value.bad != true
      - {dedupe: {id: value.request}, when: value.request != nil}
      - when: key == "retrying"
        call:`, 1) + `
  - name: newest
    source: {topic: @rows}
    order: {latest: value.sequenceNo}
    sinks: [{topic: @table}]
  - name: relay
    source: {topic: @plain}
    sinks: [{topic: @copies}]
`
	with := func(r *kgo.Record, field string) *kgo.Record {
		return kgo.KeyStringRecord(string(r.Key), "{"+field+","+string(r.Value[1:]))
	}
	for _, topic := range []string{"in", "rows", "plain"} {
		s.create(topic, 2)
	}
	bad, skipped := with(event("parked", 1), `"bad":true`), with(event("skipped", 1), `"bad":true`)
	request := func(n int) *kgo.Record { return with(event("dedupe", n), `"request":"r"`) }
	s.send("in", event("gap", 2), bad, event("parked", 2), skipped, event("skipped", 2), event("retrying", 1), request(1), event("done", 1))
	s.send("rows", event("row", 5))

	// A stray waits in the inbox for as long as a transaction is open in its home's partition.
	open := s.newClient(kgo.TransactionalID(s.name))
	defer open.Close()
	aborted := event("stray", 0)
	aborted.Partition = topic.PartitionOf(aborted.Key, 2)
	s.must(open.BeginTransaction())
	s.must(s.sendWith(open, "plain", aborted))
	s.sendAstray("plain", event("stray", 1))

	release := s.start("a")
	s.awaitNoLag("seq", "in")
	s.awaitNoLag("newest", "rows")
	s.read("relay.inbox", 1)
	s.eventually(func() error {
		if s.operateRelease(0, "key", "--stage", "seq", "retrying", "--json").document().Wait != "retry" {
			return fmt.Errorf("the key does not wait for a retry")
		}
		return nil
	})
	release.stop()
	s.must(open.EndTransaction(s.ctx, kgo.TryAbort))
	s.operate(1, "skip", "--stage", "seq", "skipped").says("nothing was sent", "still in format 1")
	s.launch("operator", "skip", "--stage", "seq", "skipped").awaitSaying("queued")

	s.upgrade()
	s.start("a").awaitSaying("upgrading the stage").Kill()
	s.start("a").awaitTasks(6)
	healed.Store(true)
	s.operate(0, "retry", "--stage", "seq", "retrying")
	s.operate(0, "retry", "--stage", "seq", "parked", "--value", s.operatorFile("fixed.json", string(event("parked", 1).Value)))
	s.send("in", event("gap", 1), request(2), event("dedupe", 3), event("done", 1), event("done", 2))
	s.send("rows", event("row", 4), event("row", 5), event("row", 6))

	s.expect("out", event("gap", 1), event("gap", 2), event("parked", 1), event("parked", 2), event("skipped", 2), event("retrying", 1),
		request(1), event("dedupe", 3), event("done", 1), event("done", 2))
	s.expect("table", event("row", 5), event("row", 6))
	s.expect("copies", event("stray", 1))
	s.expectLetters("seq", map[*kgo.Record]string{bad: "rejected", skipped: "rejected"})
	s.expectLetters("newest", nil)
	s.expectLetters("relay", nil)
	if keys, repeats := service.tally(); keys != 1 || repeats != 1 {
		t.Errorf("the service saw %d idempotency keys and %d repeats, want one of each", keys, repeats)
	}
}

// The service fails the test if an event comes with two idempotency keys.
func TestUpgradeKeepsIdempotencyKeys(t *testing.T) {
	t.Parallel()
	for name, interval := range map[string]string{"stored": "auto", "not committed": "1h"} {
		t.Run(name, func(t *testing.T) {
			s := newReleaseScene(t, "")
			service := s.callService("[1s]", func(ctx context.Context, _ subject, nth int) int {
				if nth == 1 {
					<-ctx.Done()
				}
				return http.StatusOK
			})
			// All of these give a new record another idempotency key than the release would have.
			s.stages = strings.NewReplacer("key: value.orderNo", "key: fromJSON(key)",
				"value.sequenceNo}", "value.sequenceNo, repeats: drop, last_when: value.last == true, forget_after: 1h}").Replace(s.stages)
			usual := s.stages
			s.stages = usual + "    commit_interval: " + interval + "\n"
			s.create("in", 2)
			release := s.start("a").awaitTasks(2)
			for order, key := range map[string]string{"a": `{"z":1,"a":1}`, "b": `{"a":2,"z":2}`, "c": `3.0`} {
				s.send("in", kgo.KeySliceRecord([]byte(key), event(order, 1).Value))
			}
			awaitCalls := func(wantRepeats int) {
				s.eventually(func() error {
					if keys, repeats := service.tally(); keys != 3 || repeats != wantRepeats {
						return fmt.Errorf("the service saw %d keys and %d repeats, want 3 and %d", keys, repeats, wantRepeats)
					}
					return nil
				})
			}
			awaitCalls(0)
			if interval == "auto" {
				s.awaitNoLag("seq", "in")
			}
			release.Kill()

			s.upgrade()
			s.stages = usual
			in := s.start("a")
			s.read("out", 3)
			in.stop()
			s.operate(0, "reset", "--clear-state", "--to", "start", "--force")
			s.start("a")
			awaitCalls(6)
		})
	}
}

func TestUpgradeStopsTheRelease(t *testing.T) {
	s := newReleaseScene(t, sequencer)
	s.create("in", 2)
	s.send("in", event("a", 1), event("a", 3))
	release := s.start("a")
	s.awaitNoLag("seq", "in")
	release.stop()

	s.operate(1, "reset").says("begins its upgrade", "--force")
	s.operateRelease(0, "status")
	s.operate(0, "reset", "--force")
	s.launch("a", "run").expectFailure("format 2", runANewer)
	s.operate(0, "status").says("stored data from format 1 has begun")

	s.upgrade()
	in := s.start("a").awaitTasks(2)
	for _, command := range [][]string{{"status"}, {"keys"}, {"skip", "a"}, {"verify"}} {
		s.operateRelease(1, command...).says(runANewer)
	}
	s.send("in", event("a", 2))
	s.expect("out", event("a", 1), event("a", 2), event("a", 3))
	in.stop()
	s.operateRelease(1, "reset").says(runANewer)
}

// Each stage upgrades by itself, and its deadlines take effect whichever release runs the other.
func TestUpgradeOfOneStageInAChain(t *testing.T) {
	t.Parallel()
	for _, upgraded := range []string{"copy", "seq"} {
		t.Run(upgraded, func(t *testing.T) {
			s := newReleaseScene(t, `
  - name: copy
    source: {topic: @in}
    sinks: [{topic: @copied}]
  - name: seq
    source: {topic: @copied}
    order: {sequence: value.sequenceNo, skip_gaps_after: 3s}
    sinks: [{topic: @out, value: value.sequenceNo}]
`)
			s.create("in", 2)
			s.create("copied", 2)
			run := func(stage string) *instance { return s.launch(stage, "run", "--stage", stage).awaitTasks(2) }
			released := map[string]*instance{"copy": run("copy"), "seq": run("seq")}
			s.send("in", event("a", 1))
			s.read("out", 1)
			released[upgraded].stop()
			s.upgrade()
			run(upgraded)
			s.send("in", event("a", 3), event("a", 2), event("b", 2))
			got := map[string]string{}
			for _, r := range s.read("out", 4) {
				got[string(r.Key)] += string(r.Value)
			}
			if want := map[string]string{"a": "123", "b": "2"}; !maps.Equal(got, want) {
				t.Errorf("the outputs are %v, want %v", got, want)
			}
			s.expectLetters("seq", nil)
		})
	}
}
