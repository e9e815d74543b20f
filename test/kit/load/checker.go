package load

import (
	"bytes"
	"cmp"
	"fmt"
)

// Sink says what a topic must hold for a stream: at most one record for each event.
type Sink struct {
	// Identify is as in Payload, for the sink's values.
	Identify func(value []byte) (Event, bool)
	// Render is as in Payload, for the sink's records. If it is nil, no bytes are compared.
	Render func(buffer []byte, e Event) (key, value []byte)
	// Takes picks the sink's events by KeyID and Number. If it is nil, the sink takes all.
	Takes func(Event) bool
}

// Copy is the sink that holds every event of a payload unchanged.
func Copy(p Payload) Sink { return Sink{Identify: p.Identify, Render: p.Render} }

func (s Sink) takes(e Event) bool { return s.Takes == nil || s.Takes(e) }

// Report compares what a sink holds with what was sent. The JSON names are those of the fault campaign.
type Report struct {
	// Expected is the number of records that the sink should hold, and Seen the number that it does.
	Expected int64 `json:"-"`
	Seen     int64 `json:"records"`
	// Lost counts the events that were sent and never seen intact.
	Lost int64 `json:"lost"`
	// Gaps counts those of the lost that a later event of their key has passed. A stage that was stopped
	// halfway has lost events, but must have no gaps.
	Gaps int64 `json:"-"`
	// Doubled counts the records of events that were seen before.
	Doubled int64 `json:"duplicated"`
	// OutOfOrder counts the events that were first seen after a later event of their key.
	OutOfOrder int64 `json:"out_of_order"`
	// Altered counts the records that no sent event should give: changed, invented or in the wrong sink.
	Altered int64 `json:"wrong"`
	// Example describes the first fault that was found.
	Example string `json:"example,omitempty"`
}

// OK reports whether every event was seen once, in order and unchanged, and nothing else was.
func (r Report) OK() bool {
	return r.Lost == 0 && r.Doubled == 0 && r.OutOfOrder == 0 && r.Altered == 0
}

func (r Report) String() string {
	return fmt.Sprintf("%d of %d events: %d lost, %d doubled, %d out of order, %d altered",
		r.Seen, r.Expected, r.Lost, r.Doubled, r.OutOfOrder, r.Altered)
}

// Checker judges one sink. It is not safe for concurrent use.
//
// It asks each record which event it claims to be, renders that event again, and compares the bytes.
// So it keeps only a bit for each event, where a list of expected records would not fit in memory. It
// learns what was sent only in Report, and so can read a sink while the generator is still at work.
type Checker struct {
	sink    Sink
	seen    eventSet
	scratch []byte
	report  Report
}

// NewChecker returns a checker that has seen nothing.
func NewChecker(sink Sink) *Checker { return &Checker{sink: sink, seen: newEventSet()} }

// Add takes the sink's next record. The records of a key must come in their partition's order. The
// error says what is wrong with this record, and is counted in the report too.
func (c *Checker) Add(key, value []byte) error {
	c.report.Seen++
	e, ok := c.sink.Identify(value)
	switch {
	case !ok || e.Number < 1 || !c.sink.takes(e) || !c.matches(e, key, value):
		return c.blame(&c.report.Altered, "unexpected", key, value)
	case c.seen.has(e):
		return c.blame(&c.report.Doubled, "doubled", key, value)
	}
	highest := c.seen.highest(e.KeyID)
	c.seen.add(e)
	if highest > e.Number {
		return c.blame(&c.report.OutOfOrder, fmt.Sprint("out of order, after number ", highest), key, value)
	}
	return nil
}

func (c *Checker) matches(e Event, key, value []byte) bool {
	if c.sink.Render == nil {
		return true
	}
	var wantKey []byte
	wantKey, c.scratch = c.sink.Render(c.scratch[:0], e)
	return bytes.Equal(key, wantKey) && bytes.Equal(value, c.scratch)
}

func (c *Checker) blame(count *int64, fault string, key, value []byte) error {
	err := fmt.Errorf("%s: key %.40q, value %.200q", fault, key, value)
	*count++
	c.report.Example = cmp.Or(c.report.Example, err.Error())
	return err
}

// Report compares the records that were added so far with what was sent.
func (c *Checker) Report(sent Sent) Report {
	report := c.report
	for keyID, highest := range sent {
		for number := 1; number <= highest; number++ {
			c.lookFor(Event{KeyID: keyID, Number: number}, &report)
		}
	}
	if unsent := c.seen.size - (report.Expected - report.Lost); unsent > 0 {
		report.Altered += unsent
		report.Example = cmp.Or(report.Example, "unexpected: the record of an event that was never sent")
	}
	return report
}

func (c *Checker) lookFor(e Event, report *Report) {
	if !c.sink.takes(e) {
		return
	}
	report.Expected++
	if c.seen.has(e) {
		return
	}
	report.Lost++
	if c.seen.highest(e.KeyID) > e.Number {
		report.Gaps++
	}
	if report.Example == "" {
		report.Example = fmt.Sprintf("lost: number %d of the key with id %d", e.Number, e.KeyID)
	}
}
