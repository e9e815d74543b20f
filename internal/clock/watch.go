package clock

import (
	"cmp"
	"maps"

	"github.com/eosproc/eosproc/internal/offsets"
)

// Bound is a time that a clock must not pass, and the input that it is waiting for: a partition, or else
// an earlier stage. It has neither if only the wall clock holds it.
type Bound struct {
	Time      int64
	Partition offsets.Partition
	Stage     string
}

// Input is the name by which an operator knows what b waits for.
func (b Bound) Input() string {
	if b.Partition.Topic == "" {
		return b.Stage
	}
	return b.Partition.String()
}

// Earlier returns the earlier of two bounds, or a if they are equal.
func Earlier(a, b Bound) Bound {
	if b.Time < a.Time {
		return b
	}
	return a
}

// Watch follows a stage from outside, by the ends of its partitions and the offsets that its group has
// committed. An idle task need not commit for it: if a partition ended at offset 70 at 10:00, and 70 is
// committed, it has been read up to 10:00. The zero Watch is ready for use.
type Watch struct {
	partitions map[offsets.Partition]*watched
	ids        map[string][16]byte
}

// watched is one partition: its marks, and the offset and Progress that its task last committed.
type watched struct {
	Marks
	next     int64
	progress Progress
}

func (w *Watch) of(p offsets.Partition) *watched {
	if w.partitions[p] == nil {
		if w.partitions == nil {
			w.partitions = map[offsets.Partition]*watched{}
		}
		w.partitions[p] = new(watched)
	}
	return w.partitions[p]
}

// Identify notes a topic's id. A recreated topic uses the same offsets again, so all that is known of an
// earlier one is forgotten.
func (w *Watch) Identify(topic string, id [16]byte) {
	if w.ids[topic] == id {
		return
	}
	if w.ids == nil {
		w.ids = map[string][16]byte{}
	}
	w.ids[topic] = id
	maps.DeleteFunc(w.partitions, func(p offsets.Partition, _ *watched) bool { return p.Topic == topic })
}

// Mark notes that every record of p from before a time lies below end.
func (w *Watch) Mark(p offsets.Partition, time, end int64) {
	w.of(p).Add(Mark{Offset: end, Time: time})
}

// Commit notes the group's offset for p.
func (w *Watch) Commit(p offsets.Partition, next int64, progress Progress) {
	at := w.of(p)
	at.next, at.progress = next, progress
}

// Next returns the group's offset for p, as last noted.
func (w *Watch) Next(p offsets.Partition) int64 { return w.of(p).next }

// ReadUpTo returns the time that p has been read up to, but no later than limit. With byTimestamps the task's
// own Progress counts too. That suits a source, but not the output of an earlier stage, whose timestamps do
// not tell when its records arrived.
func (w *Watch) ReadUpTo(p offsets.Partition, limit Bound, byTimestamps bool) Bound {
	at := w.of(p)
	read := at.Advance(at.next)
	if byTimestamps {
		read = max(read, at.progress.ReadUpTo)
	}
	return Earlier(limit, Bound{Time: read, Partition: p})
}

// Owes returns the Progress.Owes of p's task, or Never if it owes nothing.
func (w *Watch) Owes(p offsets.Partition) int64 { return cmp.Or(w.of(p).progress.Owes, Never) }
