//go:build unix

package integration

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/load"
)

// waitingOrder is the order whose first event comes last.
const waitingOrder = 1_000_000

// renderBulky gives the waiting order events of 2 KiB, which compress about as well as real JSON.
func renderBulky(b []byte, e load.Event) (key, value []byte) {
	if e.KeyID != waitingOrder {
		return unchanged.Render(b, e)
	}
	random := rand.New(rand.NewPCG(1, uint64(e.Number)))
	value = fmt.Appendf(b, `{"orderNo":"%s","sequenceNo":%d,"notes":"`, orderKey(e), e.Number)
	for len(value) < 2048 {
		value = fmt.Appendf(value, "%08x, as on the line before this one; ", random.Uint32())
	}
	return orderKey(e), append(value, `"}`...)
}

// watchMemory samples a process's resident memory until peak is called.
func watchMemory(addr string) (peak func() (float64, error)) {
	var highest float64
	var err error
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for err == nil {
			var resident float64
			resident, err = metric(addr, "process_resident_memory_bytes")
			highest = max(highest, resident)
			select {
			case <-stop:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() (float64, error) {
		close(stop)
		<-stopped
		return highest, err
	}
}

func TestLongGapKeepsMemoryFlatAndOtherKeysFlowing(t *testing.T) {
	const budgetMiB, burst = 256, 10_000
	successors := scaled(150_000, 500_000) // Both take more bytes than the budget.
	s := newScene(t, sequencer)
	s.settings = fmt.Sprintf("memory: %dMiB", budgetMiB)
	addr := s.serveHTTP()
	s.create("in", 1)
	s.start("a").awaitTasks(1)
	peak := watchMemory(addr)

	others := inOrder(successors / burst)
	sendWaiting := func(first, count int) {
		var records []*kgo.Record
		for number := first; number < first+count; number++ {
			records = append(records, kgo.KeySliceRecord(renderBulky(nil, load.Event{KeyID: waitingOrder, Number: number})))
		}
		s.send("in", records...)
	}
	for i, some := range slices.Collect(slices.Chunk(others, eventsPerOrder)) {
		sendWaiting(2+i*burst, burst)
		s.sendEvents("in", some)
	}
	s.awaitNoLag("seq", "in")
	s.check("out", unchanged, others)

	sendWaiting(1, 1)
	s.check("out", load.Sink{Identify: unchanged.Identify, Render: renderBulky}, append(others, orderEvent(waitingOrder, 1+successors)))

	// Elsewhere the metric needs cgo.
	if resident, err := peak(); runtime.GOOS == "linux" {
		s.must(err)
		t.Logf("peak resident memory: %.0f MiB, with %d MiB held", resident/(1<<20), successors*2048>>20)
		if resident > budgetMiB<<20 {
			t.Errorf("the process outgrew its memory setting of %d MiB", budgetMiB)
		}
	}
}

func TestConflictParksOnlyItsKey(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	rival := kgo.KeyStringRecord("a", `{"orderNo":"a","sequenceNo":2,"from":"a producer that restarted its counter"}`)
	s.send("in", event("a", 1), event("a", 2), event("a", 2), event("b", 1), rival, event("a", 3), event("b", 2))
	first := s.start("a")
	s.awaitNoLag("seq", "in")

	first.stop()
	s.wipe("a") // The changelog alone must know that the key is parked.
	s.send("in", event("a", 4), event("b", 3))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expect("out", event("a", 1), event("a", 2), event("b", 1), event("b", 2), event("b", 3))
	s.expectLetters("seq", map[*kgo.Record]string{rival: "conflict"})
}

func TestRepeatTooOldToCompareIsLate(t *testing.T) {
	const count = 10_000 // A key remembers about 4,096 events.
	s := newScene(t, sequencer)
	s.create("in", 1)
	var want []*kgo.Record
	for number := 1; number <= count; number++ {
		want = append(want, event("a", number))
	}
	s.send("in", want...)
	s.start("a")
	s.awaitNoLag("seq", "in")

	late, duplicate, next := event("a", 1), event("a", count-3000), event("a", count+1)
	s.send("in", late, duplicate, next)
	s.awaitNoLag("seq", "in")
	s.expectLetters("seq", map[*kgo.Record]string{late: "late"})
	s.expect("out", append(want, next)...)
}

func TestHeadersAndTimestampsSurviveEveryPath(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 2)
	written := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	dress := func(r *kgo.Record) *kgo.Record {
		r.Timestamp = written
		r.Headers = []kgo.RecordHeader{
			{Key: "__TypeId__", Value: []byte("com.example.OrderEvent")},
			{Key: "hop", Value: []byte("first")},
			{Key: "null"},
			{Key: "hop", Value: []byte("second")},
			{Key: "empty", Value: []byte{}},
			{Key: "", Value: []byte{0, 0xff, 0xfe}},
		}
		return r
	}
	direct, stashed, strayAndStashed, stray := dress(event("a", 1)), dress(event("a", 2)), dress(event("a", 3)), dress(event("b", 1))
	broken := dress(kgo.KeyStringRecord("c", "{"))
	strayRival := dress(kgo.KeyStringRecord("b", `{"orderNo":"b","sequenceNo":1,"rival":true}`))
	s.send("in", stashed, broken)
	s.sendAstray("in", strayAndStashed, stray, strayRival)
	first := s.start("a")
	s.awaitNoLag("seq", "in")
	s.expectLetters("seq", map[*kgo.Record]string{broken: "unreadable", strayRival: "conflict"})

	first.stop()
	s.wipe("a")
	s.send("in", direct)
	s.start("a")
	for _, r := range s.expect("out", direct, stashed, strayAndStashed, stray) {
		if !r.Timestamp.Equal(written) {
			t.Errorf("%s has timestamp %v, want %v", r.Value, r.Timestamp, written)
		}
	}
}

func TestNumberInAHeaderLeavesTheValueUnparsed(t *testing.T) {
	s := newScene(t, strings.Replace(relay, "    sinks:", "    order: {sequence: headers.seq}\n    sinks:", 1))
	s.create("in", 1)
	numbered := func(number string, value []byte) *kgo.Record {
		return &kgo.Record{Key: []byte("a"), Value: value, Headers: []kgo.RecordHeader{{Key: "seq", Value: []byte(number)}}}
	}
	avro, empty, tombstone := numbered("001", []byte{0, 0, 0, 0, 7, 0xff}), numbered("2", []byte{}), numbered("3", nil)
	s.send("in", tombstone, empty)
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.send("in", avro)
	s.expect("out", avro, empty, tombstone)
}
