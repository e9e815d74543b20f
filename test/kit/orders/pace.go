package orders

import (
	"context"
	"time"
)

// Send passes the rest of the stream to send, at perSecond records a second, or flat out for zero.
// When ctx ends it closes the gaps at once and returns nil, so an interrupted stream is still whole.
func (g *Generator) Send(ctx context.Context, perSecond float64, send func(Event) error) error {
	start := time.Now()
	for sent := 0.0; ; sent++ {
		if perSecond > 0 {
			sleepUntil(ctx, start.Add(time.Duration(sent/perSecond*float64(time.Second))))
		}
		if ctx.Err() != nil {
			g.Finish()
		}
		event, ok := g.Next()
		if !ok {
			return nil
		}
		if err := send(event); err != nil || g.left == 0 {
			return err
		}
	}
}

func sleepUntil(ctx context.Context, due time.Time) {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}
