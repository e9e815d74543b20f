package core

import (
	"encoding/binary"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
)

// line is a key's records from one source partition that wait for the stage's clock, before the order rule
// has seen them. Each partition has its own line, so that no timestamp can reorder a partition's records.
type line struct {
	topic      string
	partition  int32
	head, tail int64 // slots of laneClock
}

// lineSlots is the size of the range of slots that one line uses.
const lineSlots = 1 << 40

// inLine is the first record of a line.
type inLine struct {
	*event
	line   int
	stored bool
}

func appendLines(dst []byte, lines []line) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(lines)))
	for _, l := range lines {
		dst = binary.AppendVarint(record.AppendString(dst, l.topic), int64(l.partition))
		dst = binary.AppendVarint(binary.AppendVarint(dst, l.head), l.tail)
	}
	return dst
}

func readLines(r *record.Reader) (lines []line) {
	for n := r.Uvarint(); n > 0; n-- {
		l := line{topic: string(r.Bytes()), partition: int32(r.Varint()), head: r.Varint(), tail: r.Varint()}
		if l.head < 0 || l.head >= l.tail {
			r.Fail()
			return nil
		}
		lines = append(lines, l)
	}
	return lines
}

// lined is the number of records in the key's lines.
func (k *keyState) lined() (n int64) {
	for _, l := range k.lines {
		n += l.tail - l.head
	}
	return n
}

// waitsForClock reports whether something of the key's that is earlier than e may still be unsettled.
func (p *Processor) waitsForClock(k *keyState, e *event) bool {
	if p.mayHaveMoved(e) || e.earliest() >= p.nextDeadline(k) {
		return true
	}
	next := p.nextInLine(k)
	if next.event == nil {
		return false
	}
	// Numbers put records in order anyway, so here one that came earlier can pass a wrong timestamp. But only
	// its partition's order places a tombstone, and one may be anywhere in that partition's line.
	return p.rules.Order.Sequence == nil || e.Value == nil || e.earliest() >= next.earliest() ||
		p.rules.Tombstones.admits() && k.lineOf(e) >= 0
}

// lineOf returns the index of the line for e's partition, or -1.
func (k *keyState) lineOf(e *event) int {
	return slices.IndexFunc(k.lines, func(l line) bool { return l.partition == e.Partition && l.topic == e.Topic })
}

func (p *Processor) joinLine(k *keyState, e *event) {
	i := k.lineOf(e)
	if i < 0 {
		// Lines are sorted by their slots, so the first that is out of step follows a free range.
		for i = 0; i < len(k.lines) && k.lines[i].head/lineSlots == int64(i); i++ {
		}
		first := int64(i) * lineSlots
		k.lines = slices.Insert(k.lines, i, line{e.Topic, e.Partition, first, first})
	}
	p.hold(place{k, laneClock, k.lines[i].tail}, e)
	k.lines[i].tail++
}

// nextInLine returns the waiting record that came first. Its event is nil if none waits.
func (p *Processor) nextInLine(k *keyState) (next inLine) {
	for i, l := range k.lines {
		e, stored := p.peek(place{k, laneClock, l.head})
		if e == nil {
			p.check("a key's stash", errLostRecord)
			return inLine{}
		}
		if next.event == nil || p.cameBefore(e, next.event) {
			next = inLine{e, i, stored}
		}
	}
	return next
}

// admitNext hands a waiting record to the order rule, unless it must wait longer.
func (p *Processor) admitNext(k *keyState, next inLine) bool {
	switch {
	case p.mayHaveMoved(next.event) && next.arrived >= p.clock:
		p.awaitClock(k, next.arrived+1, next)
		return false
	case p.Saturated() || next.stored && !p.budget.canDrain():
		p.awaitClock(k, max(p.clock, 1), next)
		return false
	}
	l, taken, tx := &k.lines[next.line], p.budget.taken, p.tx
	p.unhold(place{k, laneClock, l.head})
	if l.head++; l.head == l.tail {
		k.lines = slices.Delete(k.lines, next.line, next.line+1)
	}
	k.dueAt = 0
	tx.resume(next.event, k.key())
	tx.in.reread = next.reread
	p.applyOrderRule(k, tx)
	if next.stored {
		p.budget.countAsDrained(next.event, taken)
	}
	return true
}
