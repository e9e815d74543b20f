//go:build unix

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type verification struct {
	Verdict string
	Input   struct{ Read, Released, Duplicate, Held int }
	Found   int `json:"discrepancy_count"`
}

func (s *scene) verify(status int) (v verification) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.operate(status, "verify", "--json").stdout), &v))
	return v
}

// doctorSink replaces a sink by a copy that edit has changed.
func (s *scene) doctorSink(topic string, edit func([]*kgo.Record) []*kgo.Record) {
	s.Helper()
	partitions := len(s.ends(topic))
	var copies []*kgo.Record
	for _, r := range edit(s.read(topic, 1)) {
		copies = append(copies, &kgo.Record{Key: r.Key, Value: r.Value, Partition: r.Partition})
	}
	s.recreate(topic, partitions)
	s.sendAsIs(topic, copies...)
}

func indexOf(records []*kgo.Record, text string) int {
	return slices.IndexFunc(records, func(r *kgo.Record) bool { return strings.Contains(string(r.Value), text) })
}

func TestVerifyCatchesADuplicateALossAndASwap(t *testing.T) {
	s := newScene(t, orders)
	s.create("in", 3)
	s.operate(1, "verify").says("has not run on this cluster yet")
	const events = 50 * eventsPerOrder
	sent := recordsOf(disordered(50))
	s.send("in", sent...)
	s.runToTheEnd()
	if v := s.verify(0); v.Verdict != "passed" || v.Input.Read != len(sent) || v.Input.Released != events || v.Input.Duplicate != len(sent)-events {
		t.Fatalf("got %+v for %d events in %d records", v, events, len(sent))
	}

	value := func(order, number int) string { return string(orderEvent(order, number).Value) }
	s.doctorSink("out", func(records []*kgo.Record) []*kgo.Record {
		first, second := indexOf(records, value(7, 2)), indexOf(records, value(7, 3))
		records[first], records[second] = records[second], records[first]
		records = append(records, records[indexOf(records, value(8, 4))])
		lost := indexOf(records, value(9, 5))
		return slices.Delete(records, lost, lost+1)
	})
	s.doctorSink("merchants", func(records []*kgo.Record) []*kgo.Record {
		lost := indexOf(records, `"order-11"`)
		records = append(records, records[indexOf(records, `"order-12"`)], kgo.KeyStringRecord("\x1b[2J", "{}"))
		return slices.Delete(records, lost, lost+1)
	})
	origin := sent[indexOf(sent, value(9, 5))]
	s.operate(1, "verify").says(
		"swap: key order-7, number 2 and 3, input ", "duplicate: key order-8, number 4, input ",
		fmt.Sprintf("loss: key order-9, number 5, input %s/%d@%d: %s lacks", origin.Topic, origin.Partition, origin.Offset, s.full("out")),
		"loss: key order-11, number 8", "duplicate: key order-12, number 8", `unexpected: key \x1b[2J`, "discrepancies: 6")
}

func TestVerifyWhileTheStageRuns(t *testing.T) {
	s := newScene(t, strings.Replace(orders, "{topic: @in}", "{topics: [@in, @more]}", 1))
	s.create("in", 3)
	s.create("more", 2)
	s.start("a").awaitTasks(3)
	ctx, stop := context.WithCancel(s.ctx)
	stopped := make(chan error, 1)
	go func() {
		var err error
		for first := 0; ctx.Err() == nil && err == nil; first += 5 {
			events := disordered(5)
			for i, e := range events {
				events[i] = orderEvent(first+e.KeyID, e.Number)
			}
			records := recordsOf(events)
			for i, r := range records {
				r.Partition = int32(i % 2) // Most are strays.
			}
			if err = s.sendWith(s.client, "more", records[:20]...); err == nil {
				err = s.sendWith(s.client, "in", records[20:]...)
			}
			time.Sleep(pause)
		}
		stopped <- err
	}()
	defer func() { stop(); s.must(<-stopped) }()
	s.read("merchants", 1)
	for range 4 {
		if v := s.verify(0); v.Verdict != "passed" || v.Input.Released == 0 {
			t.Fatalf("got %+v", v)
		}
	}
}

func TestVerifyFollowsOperatorsAndRetention(t *testing.T) {
	s := newScene(t, picky)
	s.create("in", 1)
	s.send("in", numbered("old", 1), numbered("old", 2),
		bad("skipped", 1), numbered("skipped", 2), numbered("gap", 2), bad("parked", 1), numbered("parked", 2), bad("mended", 1))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.operate(0, "skip", "skipped")
	s.operate(0, "skip", "gap")
	s.operate(0, "verify", "--strict").says("read 8 released 4 held 1 dead-lettered: rejected 3", "passed")

	s.operate(0, "retry", "mended", "--value", s.operatorFile("value.json", `{"sequenceNo":1}`))
	s.operate(0, "verify").says("1 record, for example of key mended: an operator corrected", "partial")
	s.operate(1, "verify", "--strict")

	s.expire("in", 0, 1)
	s.operate(0, "verify").says("1 record: retention, compaction or a deletion has removed input", "partial")
	s.sendAsIs("out", numbered("old", 2))
	s.operate(1, "verify").says("duplicate: key old, number 2")
}

func TestVerifyCallsNoService(t *testing.T) {
	s := newScene(t, "")
	service := s.callService("[]", func(context.Context, subject, int) int { return http.StatusOK })
	s.create("in", 1)
	s.send("in", eventsOf("a", 2, 1)...)
	s.start("a")
	s.read("out", 2)
	if v := s.verify(0); v.Input.Released != 2 {
		t.Errorf("got %+v, want 2 released", v)
	}
	if keys, repeats := service.tally(); keys != 2 || repeats != 0 {
		t.Errorf("the service saw %d events and %d repeats, want 2 and 0", keys, repeats)
	}
}

func TestVerifyAllowsForADeadlineThatWasRemoved(t *testing.T) {
	s := newScene(t, skippingAfter(100*time.Millisecond))
	s.create("in", 1)
	s.send("in", event("a", 2))
	in := s.start("a")
	s.expect("out", event("a", 2))
	in.stop()
	s.stages = sequencer
	s.operate(0, "verify")
}
