package txn

import (
	"cmp"
	"slices"
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// producersLearn is how long producers may go on with an old partition count. Java's client and librdkafka
// ask for it every 5 minutes, and sarama every 10.
const producersLearn = 15 * time.Minute

// growth is what a checkpoint keeps of its sources' growths; see core.Growth.
type growth struct {
	Partitions int32 `json:"partitions"` // of all the sources that have grown
	Settles    int64 `json:"settles"`    // zero after a reset, so that what is read again is merged again
	Repeated   bool  `json:"repeated,omitempty"`
}

// growths lists the sources whose keys have moved, unless numbers make that harmless.
func (s *stage) growths(ts *topics) (found []core.Growth) {
	if s.rules.Order.Sequence != nil {
		return nil
	}
	for _, source := range s.plan.Sources {
		if from, to := s.agreed.FirstWidth(source), ts.byName[source].partitions; from > 0 && from < to {
			found = append(found, core.Growth{Topic: source, From: from, To: to})
		}
	}
	return found
}

// FirstWidth is the partition count that placed a source's oldest records. Format 1 chose its homes by it.
func (a *agreement) FirstWidth(source string) int32 {
	return cmp.Or(a.Widths[source], min(int32(len(a.Starts[source])), a.Homes))
}

// recallGrowths hands on what the stage knows of its sources' growths. Clearing the state moves no record.
func (p *resetPlanner) recallGrowths(r *Reset) {
	for topic := range p.earlier.Starts {
		if r.ClearState && slices.ContainsFunc(r.Moves, func(m Move) bool { return m.Topic == topic && m.Recreated }) {
			continue
		}
		r.next.Widths[topic], r.next.Regrown = p.earlier.FirstWidth(topic), p.earlier.Regrown
		for _, c := range p.checkpoints {
			r.next.Regrown = r.next.Regrown || c.Growth.Repeated
		}
	}
}

// note takes the sources' growths as they are now, and reports whether any is new to the task. That one may
// have just happened.
func (g *growth) note(growths []core.Growth, now time.Time) (isNew bool) {
	partitions := int32(0)
	for _, grown := range growths {
		partitions += grown.To
	}
	switch grew := partitions > g.Partitions; {
	case partitions == 0 && g.Settles == 0: // any earlier growth was of a topic that has been replaced
		*g = growth{}
	case grew || g.Settles == 0:
		*g = growth{Partitions: partitions, Settles: now.Add(producersLearn).UnixMilli(), Repeated: g.Repeated || grew && g.Partitions > 0}
		return true
	}
	return false
}
