package core

import (
	"slices"

	"github.com/eosproc/eosproc/internal/record"
)

// Span is some offsets of a task's partition of a source. To is excluded.
type Span struct {
	Topic    string
	From, To int64
}

// rereadHeader marks, in format 1, a stray that was read before. Its home cannot tell by its origin, which it may share
// with one that was on its way during the reset, or with an operator's correction.
const rereadHeader = "eosproc.reread"

// wasRead reports that the order rule has given a source record its fate once already.
func (p *Processor) wasRead(r *record.Record) bool {
	return covers(p.layout.Reread, r) && !p.rules.InArrivalOrder()
}

func covers(spans []Span, r *record.Record) bool {
	for _, span := range spans {
		if r.Offset < span.To && r.Offset >= span.From && r.Topic == span.Topic {
			return true
		}
	}
	return false
}

func markedReread(stray *record.Record) bool {
	return slices.ContainsFunc(stray.Headers, func(h record.Header) bool { return h.Key == rereadHeader })
}
