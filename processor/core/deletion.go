package core

import (
	"bytes"
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// deletion is what a key remembers of its last tombstone that had no number or position.
//
// Nothing in such a tombstone tells a new one from one that a producer sends again, with the records
// around it. So those records decide, and the key ends as it does in the source:
//
//	an old record, no newer than what was deleted, then a tombstone   both are repeats
//	any other tombstone                                               it deletes the key
//	a tombstone, then the key's newest record again                   the record is released again
//
// Under the sequence rule the last holds only if the key had an earlier tombstone, of which this one could
// be a repeat: otherwise a number takes effect once.
type deletion struct {
	// The key's newest record at the time: its position under latest, and the result of newest.
	position []byte
	after    int64

	lastLetter int64 // the task's newest dead letter at the time, if the key had any open

	revivals  int64 // how many repeats of it may still be released
	uncertain bool  // it may be the repeat of an earlier tombstone
	revived   bool
	replaying bool // the last record to arrive was an old one from before it
}

const (
	deletionUncertain = 1 << iota
	deletionRevived
	deletionReplaying
	deletionAfterLetters
)

func (d *deletion) append(dst []byte) []byte {
	dst = append(dst, flagIf(d.uncertain, deletionUncertain)|flagIf(d.revived, deletionRevived)|
		flagIf(d.replaying, deletionReplaying)|flagIf(d.lastLetter != 0, deletionAfterLetters))
	dst = binary.AppendVarint(binary.AppendVarint(record.AppendBytes(dst, d.position), d.after), d.revivals)
	if d.lastLetter != 0 {
		dst = binary.AppendVarint(dst, d.lastLetter)
	}
	return dst
}

func readDeletion(r *record.Reader) *deletion {
	flags := r.Uvarint()
	d := &deletion{
		uncertain: flags&deletionUncertain != 0, revived: flags&deletionRevived != 0, replaying: flags&deletionReplaying != 0,
		position: bytes.Clone(r.Bytes()), after: r.Varint(), revivals: r.Varint(),
	}
	if flags&deletionAfterLetters != 0 {
		d.lastLetter = r.Varint()
	}
	return d
}

// newest is the highest number that has arrived. Under latest it counts the events at the key's position, from 0.
// It is -1 for a key that has had none.
func (k *keyState) newest() int64 {
	if k.early > 0 {
		return k.highest
	}
	return k.next - 1
}

// endsInTombstone reports that no new record has come since the key's last tombstone.
func (k *keyState) endsInTombstone() bool {
	d := k.deletion
	return d != nil && d.after == k.newest() && bytes.Equal(d.position, k.position)
}

// isDeleted reports that the key's last tombstone stands.
func (k *keyState) isDeleted() bool { return k.endsInTombstone() && !k.deletion.revived }

func (k *keyState) replaying() bool { return k.deletion != nil && k.deletion.replaying }

// noteOld tells the key whether the record that has just arrived is from before its last tombstone, if it had one.
func (k *keyState) noteOld(beforeTombstone bool) {
	if k.deletion != nil && k.deletion.replaying != beforeTombstone {
		k.deletion.replaying, k.dirty = beforeTombstone, true
	}
}

// admitTombstone applies the order rule to a tombstone that has no number or position.
func (p *Processor) admitTombstone(k *keyState, tx *Tx) {
	if p.isSettledRepeat(tx) {
		p.totals.Duplicate++
		return
	}
	latest := p.rules.Order.Latest != nil
	if latest {
		p.currentNotes(k)
	}
	deleted, replaying := k.isDeleted(), k.replaying()
	if deleted { // even if it is dropped, it came after the key's letters
		p.noteLetters(k)
	}
	switch {
	case latest && k.lastStale && (replaying || deleted):
		p.dropStale(k, tx)
	case latest && k.lastStale:
		k.lastStale, k.dirty, tx.in.print = false, true, k.rowPrint()
		p.deadLetter(k, &tx.in, letter{reason: Late, problem: "the tombstone came right after a stale record, and has no position to tell " +
			"whether it is stale too: retry it to delete the key, or skip it to keep the key"})
	case replaying, deleted && p.rules.Tombstones == ProcessTombstones:
		p.totals.Duplicate++
	case latest:
		p.noteDeletion(k)
		tx.in.print = k.rowPrint()
		p.take(k, tx)
	default:
		p.noteDeletion(k)
		p.admitTrailer(k, tx)
	}
}

// isSettledRepeat reports that a reset brought the record back, and that its key's state accounts for it.
func (p *Processor) isSettledRepeat(tx *Tx) bool {
	return tx.in.reread && p.rules.Order.ForgetAfter == 0
}

// needsNoDeletion reports that the key has had no record, and has no letter that could give it one.
// Nothing would come of its deletion, or it would keep for ever a key that should be forgotten.
func (p *Processor) needsNoDeletion(k *keyState) bool {
	return !k.started && k.letters == 0 && (p.rules.Order.Latest != nil || p.rules.Order.ForgetAfter > 0)
}

func (p *Processor) noteLetters(k *keyState) {
	if k.letters > 0 {
		k.deletion.lastLetter, k.dirty = p.totals.lastSerial(), true
	}
}

func (p *Processor) noteDeletion(k *keyState) {
	if p.needsNoDeletion(k) {
		return
	}
	d := &deletion{position: bytes.Clone(k.position), after: k.newest()}
	d.uncertain = k.deletion != nil && (k.deletion.uncertain || !k.endsInTombstone())
	if p.rules.Order.Latest != nil {
		d.revivals = k.next
	} else if d.uncertain {
		d.revivals = 1
	}
	k.deletion, k.dirty = d, true
	p.noteLetters(k)
}

// admitRepeat settles a repeat of an event. One of the key's newest undoes a tombstone that came just before it.
func (p *Processor) admitRepeat(k *keyState, tx *Tx) {
	isNewest := tx.in.number == noNumber || tx.in.number == k.newest()
	if !k.endsInTombstone() || k.deletion.revivals == 0 || !isNewest || p.isSettledRepeat(tx) {
		p.totals.Duplicate++
		return
	}
	k.deletion.revivals--
	k.deletion.revived, k.dirty = true, true
	switch trailer := (place{k, laneTrailer, k.highest}); {
	case k.early > 0: // neither has had its turn
		if held, _ := p.peek(trailer); held != nil {
			p.unhold(trailer)
			k.trailers--
			p.totals.Duplicate++
		}
		p.totals.Duplicate++
	case p.rules.Steps.Any(Effects.Lasting):
		p.deadLetter(k, &tx.in, letter{reason: Late, hadTurn: true, problem: "the record came again after a tombstone that may be a repeat too, " +
			"so the source has the key and the sinks do not: retry it to write it again, which also runs its steps again, or skip it to leave the key deleted"})
	default:
		p.take(k, tx)
	}
}
