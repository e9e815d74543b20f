package core

import (
	"cmp"
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// keyTimes places a key on the stage's clock. It is zero in a stage that keeps no time.
//
// A key's records and deadlines take effect in the order of their times, however late they are read:
//
//   - A deadline takes effect only once the clock has reached it, and the key has nothing else to do.
//   - A record that arrived after a deadline waits in a line until that deadline has been settled.
//   - A turn happens at the later of the record's arrival and the key's previous turn. The wait before a
//     retry adds to that, but the time that steps take does not.
//   - A parked key has no deadlines, and they count anew from the operator's command.
type keyTimes struct {
	turnAt   int64 // of the present or last turn
	gapFrom  int64 // when skip_gaps_after began to count; it may prove later, never earlier
	dueAt    int64 // the time that the clock must reach for the lines to move
	owedFrom int64 // the earliest turn that a held record can get, if a later stage waits for it
	waitedTo int64 // the end of the last wait for a retry or an operator
}

func (t *keyTimes) fields() [5]*int64 {
	return [...]*int64{&t.turnAt, &t.gapFrom, &t.dueAt, &t.owedFrom, &t.waitedTo}
}

func (t *keyTimes) appendTimes(dst []byte) []byte {
	for _, at := range t.fields() {
		dst = binary.AppendVarint(dst, *at)
	}
	return dst
}

func (t *keyTimes) readTimes(r *record.Reader) {
	for _, at := range t.fields() {
		*at = r.Varint()
	}
}

// moveOn makes at the key's time, unless that is later. A gap is waited for afresh from then.
func (k *keyState) moveOn(at int64) {
	k.turnAt, k.dirty = max(k.turnAt, at), true
	k.waitedTo = k.turnAt
	k.noteProgress(k.turnAt)
}

// liveTurn is when the record would have had its turn in a live run. Only numbers make it wait for one that
// arrived later. Without them, a later record that was read first from another partition must not count.
func (tx *Tx) liveTurn() int64 {
	if tx.processor.rules.Order.Sequence != nil {
		return max(tx.in.arrived, tx.turnAt)
	}
	return max(tx.in.arrived, tx.owner.waitedTo)
}

// resumeTime counts the key's deadlines from an operator's command.
func (p *Processor) resumeTime(k *keyState) {
	if p.keepsTime {
		k.moveOn(p.now)
	}
}

func (k *keyState) noteProgress(at int64) {
	if k.gapFrom != 0 {
		k.gapFrom = max(k.gapFrom, at)
	}
}

// occupied reports that the key has a turn to finish before anything can time out.
func (k *keyState) occupied() bool { return k.queued() > 0 || k.deferred }

// gapStart is when the key began to wait for a missing number.
func (p *Processor) gapStart(k *keyState) int64 { return cmp.Or(k.gapFrom, k.since, p.now) }

// nextDeadline returns the key's next deadline. For an occupied key it is the earliest that its turns can
// lead to, since a step decides whether a record is the last.
func (p *Processor) nextDeadline(k *keyState) int64 {
	due, order := int64(never), &p.rules.Order
	if k.parking > 0 {
		return due
	}
	if order.SkipGapsAfter > 0 && k.early > 0 {
		due = p.gapStart(k) + order.SkipGapsAfter.Milliseconds()
	}
	if order.ForgetAfter > 0 && k.letters == 0 && (k.occupied() || k.early == 0 && k.finishedAt != 0) {
		due = min(due, cmp.Or(k.finishedAt, k.turnAt)+order.ForgetAfter.Milliseconds())
	}
	return due
}

// passTime admits the key's next waiting record or ends its next deadline, whichever came first. It reports
// whether it did either.
func (p *Processor) passTime(k *keyState) bool {
	due, next := p.nextDeadline(k), p.nextInLine(k)
	switch {
	case next.event != nil && next.earliest() < due:
		return p.admitNext(k, next)
	case k.occupied():
		p.awaitClock(k, 0, next)
	case due > p.clock:
		p.awaitClock(k, due, next)
	case k.early > 0:
		p.endOldGap(k, due)
		return true
	default:
		p.forget(k)
		return true
	}
	return false
}

// awaitClock has the key woken at due, if a record waits for that.
func (p *Processor) awaitClock(k *keyState, due int64, next inLine) {
	if next.event == nil {
		due = 0
	}
	k.dueAt, k.dirty = due, k.dirty || k.dueAt != due
	if due != 0 && len(p.rules.Feeds) > 0 {
		k.owedFrom = max(min(due, next.earliest()), 1)
	}
}

// endOldGap skips the key's first gap, unless nothing showed the gap until later than was thought.
func (p *Processor) endOldGap(k *keyState, due int64) {
	const enough = 64 // looking at fewer records can only make the wait longer
	shown, looked := int64(never), 0
	p.scanLane(place{k, laneEarly, k.next}, func(_ int64, value []byte) bool {
		shown, looked = min(shown, p.decodeHeld(value).arrived), looked+1
		return looked < enough && shown > p.gapStart(k)
	})
	if looked > 0 && shown > p.gapStart(k) {
		k.gapFrom, k.dirty = shown, true
		return
	}
	k.turnAt = max(k.turnAt, due)
	p.skipGap(k, p.lowestEarly(k))
}

// noteOwed keeps owedFrom true to what the key waits for. Processor.Owes knows of gaps by their own index.
func (p *Processor) noteOwed(k *keyState, wait Wait) {
	switch {
	case len(p.rules.Feeds) == 0, wait == NotWaiting, wait == Gap, wait == Parked:
		k.owedFrom = 0
	case wait != Clock:
		k.owedFrom = max(k.turnAt, 1)
	}
}
