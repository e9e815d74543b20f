package core

import (
	"slices"
	"sort"

	"github.com/eosproc/eosproc/internal/record"
)

// Withheld names outputs that were written before a reset, and that a stage would take for new records if
// they were written again.
type Withheld struct {
	Topics []string
	// Done holds the records that wrote them: sorted spans, under their partition's Origin with no offset.
	Done map[Origin][]Span
}

// Covers reports whether the record from an origin has already written to w's topics.
func (w *Withheld) Covers(origin Origin) bool {
	spans := w.Done[Origin{Topic: origin.Topic, Partition: origin.Partition}]
	i := sort.Search(len(spans), func(i int) bool { return spans[i].To > origin.Offset })
	return i < len(spans) && spans[i].From <= origin.Offset
}

// withhold takes out of a turn's outputs those that its record wrote before a reset.
func (p *Processor) withhold(tx *Tx) {
	if w := &p.layout.Withheld; w.Covers(originOf(&tx.in.Record)) {
		tx.outputs = slices.DeleteFunc(tx.outputs, func(out record.Record) bool { return slices.Contains(w.Topics, out.Topic) })
	}
}
