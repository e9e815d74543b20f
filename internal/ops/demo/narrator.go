package demo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/test/kit/load"
)

// narrator prints what happens. Every figure that it prints was counted, not assumed.
type narrator struct {
	out   io.Writer
	start time.Time
}

func (n narrator) step(format string, args ...any) {
	fmt.Fprintf(n.out, "%4.1fs  %s\n", time.Since(n.start).Seconds(), fmt.Sprintf(format, args...))
}

func (n narrator) detail(format string, args ...any) {
	fmt.Fprintf(n.out, "       "+format+"\n", args...)
}

func (n narrator) input(topic, shown string, counts load.Counts, events []load.Record) {
	n.step("Sending %d records of %d orders to %s: %d out of order, %d duplicates.",
		counts.Events, counts.Keys, topic, counts.OutOfOrder, counts.Duplicated)
	n.detail("%s goes in like this:\n", shown)
	for _, e := range events {
		switch {
		case string(e.Key) != shown:
		case e.Duplicate:
			n.detail("  %d  %-16s duplicate", e.Number, parse(e.Value).EventType)
		case e.OutOfOrder:
			n.detail("  %d  %-16s out of order", e.Number, parse(e.Value).EventType)
		default:
			n.detail("  %d  %s", e.Number, parse(e.Value).EventType)
		}
	}
	fmt.Fprintln(n.out)
}

// exhibit picks a key that is worth showing: a delivered order with a late event and a duplicate.
func exhibit(events []load.Record) string {
	type traits struct{ late, duplicate, delivered bool }
	byKey := map[int]traits{}
	for _, e := range events {
		t := byKey[e.KeyID]
		t = traits{t.late || e.OutOfOrder, t.duplicate || e.Duplicate, t.delivered || bytes.Contains(e.Value, []byte("ORDER_DELIVERED"))}
		if t == (traits{true, true, true}) {
			return string(e.Key)
		}
		byKey[e.KeyID] = t
	}
	return string(events[0].Key)
}

type event struct {
	SequenceNo int64
	EventType  string
}

// parse gives a value that is not JSON as the event's type, so that it is still shown.
func parse(value []byte) (e event) {
	if json.Unmarshal(value, &e) != nil {
		e.EventType = string(value)
	}
	return e
}

func (n narrator) output(topic, shown string, values [][]byte, report load.Report) {
	n.step("Read %s with read_committed.", topic)
	n.detail("%s came out like this:\n", shown)
	for _, value := range values {
		event := parse(value)
		n.detail("  %d  %s", event.SequenceNo, printable.Text([]byte(event.EventType)))
	}
	fmt.Fprintln(n.out)
	n.detail("unique events sent  %6d", report.Expected)
	n.detail("events committed    %6d", report.Seen)
	n.detail("lost                %6d", report.Lost)
	n.detail("doubled             %6d", report.Doubled)
	n.detail("out of order        %6d", report.OutOfOrder)
	n.detail("altered             %6d", report.Altered)
	if report.OK() {
		fmt.Fprintln(n.out, "\nEvery event came out once and in order: nothing lost, doubled or out of order.")
	}
}
