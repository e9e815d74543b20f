package load

import (
	"context"
	"math/bits"
	"time"
)

// Rest returns all the records that are still to come.
func (g *Generator) Rest() (records []Record) {
	for r, ok := g.Next(); ok; r, ok = g.Next() {
		records = append(records, r)
	}
	return records
}

// Send passes the rest of the stream to send, at perSecond records a second, or flat out for zero.
// When ctx ends it closes the gaps at once and returns nil, so an interrupted stream is still whole.
func (g *Generator) Send(ctx context.Context, perSecond float64, send func(Record) error) error {
	start := time.Now()
	for sent := 0.0; g.left > 0; sent++ {
		if perSecond > 0 {
			sleepUntil(ctx, start.Add(time.Duration(sent/perSecond*float64(time.Second))))
		}
		if ctx.Err() != nil {
			g.Finish()
		}
		if record, ok := g.Next(); ok {
			if err := send(record); err != nil {
				return err
			}
		}
	}
	return nil
}

func sleepUntil(ctx context.Context, due time.Time) {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// Payload returns the payload that the generator was made with.
func (g *Generator) Payload() Payload { return g.payload }

// Counts returns the counts so far.
func (g *Generator) Counts() Counts { return g.counts }

// Held is the number of events sent so far that must wait for one that is yet to come.
func (g *Generator) Held() (held int64) {
	for _, s := range g.slots {
		if s.missing != 0 {
			held += int64(bits.Len32(s.missing) + 1 - bits.OnesCount32(s.missing))
		}
	}
	return held
}

// Sent describes the stream so far, for Checker.Report. It counts withheld events as sent, so use it
// when the stream has no gaps, as at its end.
func (g *Generator) Sent() Sent {
	return func(yield func(keyID, highest int) bool) {
		hasSlot := make([]bool, g.endless+g.opened)
		for _, s := range g.slots {
			if s.highest == 0 {
				continue
			}
			hasSlot[s.keyID] = true
			if !yield(int(s.keyID), int(s.highest)) {
				return
			}
		}
		for keyID := g.endless; keyID < len(hasSlot); keyID++ {
			if !hasSlot[keyID] && !yield(keyID, g.payload.Length(keyID)) {
				return
			}
		}
	}
}
