package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/test/kit/orders"
)

// narrator prints the story. Every figure in it is counted, none is assumed.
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

func (n narrator) input(topic string, counts orders.Counts, events []orders.Event) {
	n.step("Sending %d records of %d orders to %s: %d out of order, %d duplicates.",
		counts.Events, counts.Orders, topic, counts.OutOfOrder, counts.Duplicated)
	shown := exhibit(events)
	n.detail("%s goes in like this:\n", shown)
	for _, e := range events {
		switch {
		case string(e.Key) != shown:
		case e.Duplicate:
			n.detail("  %d  %-16s duplicate", e.Sequence, e.Type)
		case e.OutOfOrder:
			n.detail("  %d  %-16s out of order", e.Sequence, e.Type)
		default:
			n.detail("  %d  %s", e.Sequence, e.Type)
		}
	}
	fmt.Fprintln(n.out)
}

// exhibit picks a key whose story is worth showing: a delivered order with a late event and a duplicate.
func exhibit(events []orders.Event) string {
	type story struct{ late, duplicate, delivered bool }
	stories := map[string]story{}
	for _, e := range events {
		s := stories[string(e.Key)]
		s = story{s.late || e.OutOfOrder, s.duplicate || e.Duplicate, s.delivered || e.Type == "ORDER_DELIVERED"}
		if s == (story{true, true, true}) {
			return string(e.Key)
		}
		stories[string(e.Key)] = s
	}
	return string(events[0].Key)
}

func (n narrator) output(topic, shown string, values [][]byte, report orders.Report) {
	n.step("Read %s with read_committed.", topic)
	n.detail("%s came out like this:\n", shown)
	for _, value := range values {
		var event struct {
			SequenceNo int64
			EventType  string
		}
		if json.Unmarshal(value, &event) != nil {
			event.EventType = string(value)
		}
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
