//go:build unix

package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// life is an order's events 1 to 4.
func life(order string) []*kgo.Record {
	return []*kgo.Record{event(order, 1), event(order, 2), event(order, 3), event(order, 4)}
}

func otherOrders(count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, life(fmt.Sprint("other-", i))...)
	}
	return records
}

var secondOfA = subject{"a", 2}

// failSecondOfA answers 500 to the first so many requests about event 2 of order a.
func failSecondOfA(times int) func(context.Context, subject, int) int {
	return func(_ context.Context, about subject, nth int) int {
		if about == secondOfA && nth <= times {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	}
}

const always = 1 << 30

func TestEventThatFailsTwiceKeepsItsPlace(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]bool{"undisturbed": false, "killed during the wait": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			sv, addr := s.callService("[2s, 100ms]", failSecondOfA(2)), s.serveHTTP()
			s.create("in", 1)
			s.send("in", life("a")...)
			first := s.start("a")
			if kill {
				s.awaitMetric(addr, "eosproc_retries_total", 1)
				first.Kill()
				t.Logf("killed after %d of 3 attempts", len(sv.callsAbout(secondOfA)))
				s.start("a")
			}
			s.expect("out", life("a")...)
			s.expectLetters("seq", nil)
			if calls := len(sv.callsAbout(secondOfA)); calls < 3 || calls > 3 && !kill {
				t.Errorf("event 2 was tried %d times, want 3", calls)
			}
		})
	}
}

func TestEventThatAlwaysFailsParksOnlyItsOrder(t *testing.T) {
	s := newScene(t, "")
	sv, addr := s.callService("[50ms, 50ms]", failSecondOfA(always)), s.serveHTTP()
	s.create("in", 1)
	failing, others := life("a"), otherOrders(200)
	s.send("in", slices.Concat(failing, others)...)
	s.start("a")

	letters := s.expectLetters("seq", map[*kgo.Record]string{failing[1]: "exhausted"})
	if attempts := letters[failing[1]].about["attempts"]; attempts != "3" {
		t.Errorf("the letter counts %s attempts, want 3", attempts)
	}
	s.expect("out", append(others, failing[0])...)
	s.awaitNoLag("seq", "in")
	s.eventually(func() error {
		if held := s.awaitMetric(addr, "eosproc_held_records", 0); held != 2 {
			return fmt.Errorf("%v records are held, want events 3 and 4", held)
		}
		return nil
	})
	if len(sv.callsAbout(subject{"a", 3})) > 0 {
		t.Error("event 3 overtook the dead letter")
	}
}

func TestAttemptsAndDueTimesSurviveAKillAndAHandover(t *testing.T) {
	const wait = 4 * time.Second
	s := newScene(t, "")
	sv, addr := s.callService(fmt.Sprintf("[%v, %v]", wait, wait), failSecondOfA(always)), s.serveHTTP()
	s.create("in", 1)
	first := s.start("a").awaitTasks(1)
	events, sent := life("a"), time.Now().Truncate(time.Millisecond)
	s.send("in", events...)

	// An attempt that is under way when its instance ends is made again, so a slow machine may add some.
	s.awaitMetric(addr, "eosproc_retries_total", 1)
	first.Kill()
	mayRepeat := len(sv.callsAbout(secondOfA)) - 1
	first = s.start("a")
	s.awaitMetric(addr, "eosproc_lifetime_retries", 2)
	s.settings = ""
	s.start("b")
	first.stop()
	mayRepeat += len(sv.callsAbout(secondOfA)) - 2

	letters := s.expectLetters("seq", map[*kgo.Record]string{events[1]: "exhausted"})
	calls := sv.callsAbout(secondOfA)
	if attempts := letters[events[1]].about["attempts"]; attempts != "3" || len(calls) < 3 || len(calls) > 3+mayRepeat {
		t.Fatalf("the letter counts %s attempts and the service %d, want 3", attempts, len(calls))
	}
	second, third := calls[1].at.Sub(sent), calls[len(calls)-1].at.Sub(sent)
	t.Logf("attempts 2 and 3 came after %v and %v", second, third)
	if second < wait || third < 2*wait {
		t.Error("an attempt came before it was due")
	}
}

func TestSlowKeyDelaysNoOtherCommit(t *testing.T) {
	s := newScene(t, "")
	answered := make(chan struct{})
	s.callService("[]", func(_ context.Context, about subject, _ int) int {
		if about == secondOfA {
			<-answered
		}
		return http.StatusOK
	})
	answer := sync.OnceFunc(func() { close(answered) })
	defer answer()
	s.create("in", 1)
	slow, others := life("a"), otherOrders(200)
	s.send("in", slices.Concat(slow, others)...)
	s.start("a")

	s.expect("out", append(slow[:1:1], others...)...)
	s.awaitNoLag("seq", "in")
	answer()
	s.expect("out", slices.Concat(slow, others)...)
}

func TestServiceOutageLosesNothing(t *testing.T) {
	s := newScene(t, "")
	var status atomic.Int32
	status.Store(http.StatusOK)
	var succeeded sync.Map
	// Any failure that was blamed on a record would use up this schedule at once.
	sv := s.callService("[10ms]", func(_ context.Context, about subject, _ int) int {
		answer := int(status.Load())
		if answer == http.StatusOK {
			succeeded.Store(about, true)
		}
		if _, ok := succeeded.Load(subject{about.Order, about.Number - 1}); !ok && about.Number > 1 {
			t.Errorf("%v came before the event ahead of it had succeeded", about)
		}
		return answer
	})
	s.create("in", 3)
	outage, count := time.Duration(scaled(6, 300))*time.Second, scaled(300, 3000)
	events, unique := disordered(count), count*eventsPerOrder
	in := s.start("a").awaitTasks(3)
	before, during := events[:len(events)/10], events[len(events)/10:]
	s.sendEvents("in", before)
	s.read("out", 1)

	const bursts = 60
	began := time.Now()
	status.Store(hangUp)
	for i := range bursts {
		if i == bursts/2 {
			status.Store(http.StatusServiceUnavailable)
			in.Kill()
			in = s.start("a")
		}
		s.sendEvents("in", during[len(during)*i/bursts:len(during)*(i+1)/bursts])
		time.Sleep(outage / bursts)
	}
	status.Store(http.StatusOK)
	ended := time.Now()

	s.check("out", unchanged, events)
	s.expectLetters("seq", nil)
	keys, repeats := sv.tally()
	t.Logf("%d events, down for %v, all committed and checked %v later; %d repeated requests",
		unique, ended.Sub(began).Round(time.Second), time.Since(ended).Round(time.Millisecond), repeats)
	if keys != unique || repeats == 0 {
		t.Errorf("the service saw %d idempotency keys and %d repeats, want %d keys and some repeats", keys, repeats, unique)
	}
}

func TestSpringHeaders(t *testing.T) {
	s := newScene(t, sequencer+`    steps:
      - require: value.sequenceNo != 2
    dead_letter: {spring_headers: true}
`)
	s.create("in", 2)
	events := life("a")
	events[1].Timestamp = time.UnixMilli(time.Now().UnixMilli() - 1234)
	events[1].Headers = []kgo.RecordHeader{{Key: "__TypeId__", Value: []byte("com.example.Paid")}}
	s.sendAstray("in", events...)
	s.start("a")

	got := map[string]string{}
	for _, h := range s.read("seq.dead-letters", 1)[0].Headers {
		got[h.Key] = fmt.Sprintf("%x", h.Value)
	}
	text := func(s string) string { return fmt.Sprintf("%x", s) }
	for name, want := range map[string]string{
		"__TypeId__":                        text("com.example.Paid"),
		"kafka_dlt-original-topic":          text(s.full("in")),
		"kafka_dlt-original-partition":      fmt.Sprintf("%08x", events[1].Partition),
		"kafka_dlt-original-offset":         fmt.Sprintf("%016x", events[1].Offset),
		"kafka_dlt-original-timestamp":      fmt.Sprintf("%016x", events[1].Timestamp.UnixMilli()),
		"kafka_dlt-original-timestamp-type": text("CreateTime"),
		"kafka_dlt-original-consumer-group": text(s.full("seq")),
		"kafka_dlt-exception-fqcn":          text("eosproc.rejected"),
		"kafka_dlt-exception-message":       text("step require#1: the record does not meet value.sequenceNo != 2"),
	} {
		if got[name] != want {
			t.Errorf("%s is %s, want %s", name, got[name], want)
		}
	}
}
