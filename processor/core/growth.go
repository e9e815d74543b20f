package core

import "cmp"

// Growth is a source that has gained partitions, in a stage with no numbers to sort its records by.
//
// A growth moves keys, also between old partitions, and Kafka does not say at which offsets. So a key's
// older records may still be unread in any other partition. Its home therefore holds each record until the
// stage's clock has passed it. By then all that came before it is at the home too, and the lines are merged.
// Making one partition wait for another instead would deadlock, since keys move both ways.
type Growth struct {
	Topic    string
	From, To int32 // the first partition count and the present one
}

// Regrown reports that some source is known to have had more than two partition counts.
func (p *Processor) Regrown() bool { return p.layout.Regrown }

func (p *Processor) growthOf(e *event) *Growth {
	for i := range p.layout.Growths {
		if g := &p.layout.Growths[i]; g.Topic == e.Topic && e.Key != nil {
			return g
		}
	}
	return nil
}

// placedBy reports whether a topic of so many partitions has e's Kafka key where e was found.
func (p *Processor) placedBy(count int32, e *event) bool {
	return p.rules.Partitioner.Of(e.Key, count) == e.Partition
}

// mayHaveMoved reports whether older records of e's key may be on their way from another partition.
func (p *Processor) mayHaveMoved(e *event) bool {
	g := p.growthOf(e)
	if g == nil {
		return false
	}
	// A third count put it here, perhaps one that the task has not heard of yet. The first count explains
	// only the records from before the producers had learned of the present one.
	misplaced := !p.placedBy(g.To, e) && (e.earliest() >= p.layout.Settles || !p.placedBy(g.From, e))
	p.layout.Regrown = p.layout.Regrown || misplaced
	return misplaced || p.clock < p.layout.Settles
}

// cameBefore orders two records of one key from different partitions. After one growth the partitions alone
// tell. After more, a key may have come back to a partition that it had left, and only timestamps can.
func (p *Processor) cameBefore(a, b *event) bool {
	g := p.growthOf(a)
	if g == nil || g != p.growthOf(b) {
		return a.earliest() < b.earliest()
	}
	moved := func(e *event) byte { return flagIf(!p.placedBy(g.From, e), 1) }
	byPlace, byTime := cmp.Compare(moved(a), moved(b)), cmp.Compare(a.Timestamp, b.Timestamp)
	if !p.layout.Regrown {
		return cmp.Or(byPlace, byTime) < 0
	}
	return cmp.Or(byTime, byPlace, cmp.Compare(a.Partition, b.Partition)) < 0
}
