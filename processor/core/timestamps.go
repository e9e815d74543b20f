package core

import "math"

// Freshness is how far from the time of writing, in milliseconds, an output's timestamp may lie in a
// topic. The zero Freshness takes any timestamp.
type Freshness struct{ Before, After int64 }

// AnyAge stands for no limit on one side of a Freshness.
const AnyAge = math.MaxInt64

func (f Freshness) takes(timestamp, now int64) bool {
	return f == Freshness{} || timestamp >= 0 && now-timestamp <= f.Before && timestamp-now <= f.After
}

// strictestFreshness returns what all of a task's topics take.
func strictestFreshness(topics map[string]Topic) (strictest Freshness) {
	for _, topic := range topics {
		switch f := topic.Freshness; {
		case strictest == Freshness{}:
			strictest = f
		case f != Freshness{}:
			strictest = Freshness{min(strictest.Before, f.Before), min(strictest.After, f.After)}
		}
	}
	return strictest
}

// restamp gives the present time to the outputs whose topics would expire them early or refuse them:
// Kafka counts retention from a record's timestamp, and not from its writing. It runs when the turn ends,
// since a record may have been held for long.
func (p *Processor) restamp(tx *Tx) error {
	for i := range tx.outputs {
		out := &tx.outputs[i]
		if topic := p.layout.Topics[out.Topic]; !topic.Freshness.takes(out.Timestamp, p.now) {
			out.Restamp(p.now)
			p.budget.taken += overhead
			if !out.Fits(topic.MaxBytes) {
				return topic.tooLarge(out)
			}
		}
	}
	return nil
}
