package core

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/record"
)

// SelectFor keeps what Rehearse needs for a command.
func SelectFor(c *Command) Selection {
	own, prints := SelectKey(c.Key), entryOf(nil, spacePrints, c.Key)
	return func(entry, value []byte) []byte {
		if bytes.HasPrefix(entry, prints) {
			return value
		}
		return own(entry, value)
	}
}

type discard struct{}

func (discard) Add(*record.Record) {}

// Rehearse obeys a retry as far as the record's first call or handler, and returns why it was refused, or
// why the record became a dead letter again. It changes the store, which must be a copy, and sends nothing.
func (p *Processor) Rehearse(c *Command, origin Origin, topics map[string]Topic, now time.Time) error {
	rules, layout := *p.rules, p.layout
	rules.Steps, layout.Topics = slices.Clone(rules.Steps), topics
	for i := range rules.Steps {
		if step := &rules.Steps[i]; step.mayCall() {
			step.Concurrency = 1 // makes it a job, which nobody runs
		}
	}
	stage := New(&rules, layout, p.store, discard{}, p.totals)
	stage.SetTime(now)
	var k *keyState
	if c.Key != nil {
		k = stage.load(c.Key)
	}
	if _, err := stage.execute(k, c); err != nil {
		return err
	}
	if k != nil {
		stage.advance(k)
	}
	for _, l := range stage.Letters(nil, unlimited) {
		// The copy lacks the state of a key that only the correction names.
		certain := k != nil || l.Reason == Unreadable
		if certain && l.ID.Serial > p.totals.lastSerial() && l.Record.Origin == origin {
			return fmt.Errorf("the record would become a dead letter again (%s): %s", l.Reason, l.Error)
		}
	}
	return stage.Err()
}
