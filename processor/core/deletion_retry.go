package core

import (
	"errors"

	"github.com/zeebo/xxh3"
)

// A tombstone with no number or position is placed by its arrival alone, and a dead letter loses that place.
// So a retry could bring back a key that was deleted meanwhile, or delete one that was written again. The
// order rule cannot see either, and the operator is asked.

// checkDeletes refuses the retry of a letter that would undo what its key has had since.
func (p *Processor) checkDeletes(k *keyState, l *letter) error {
	switch e := &l.event; {
	case k == nil:
	case e.kind != tombstone && p.deletedSince(k, l):
		return errors.New("the key was deleted after this record came, and a retry would bring it back: skip the record, or add --force")
	case e.kind == tombstone && e.print != 0 && !l.parks && !k.isDeleted() && e.print != k.rowPrint():
		return errors.New("the key was written again after this tombstone came, and a retry would delete it: skip the tombstone, or add --force")
	}
	return nil
}

// deletedSince reports that a tombstone which came after l's record would have its turn before it.
func (p *Processor) deletedSince(k *keyState, l *letter) bool {
	switch {
	case !k.isDeleted() || k.early > 0: // behind a gap, the tombstone still waits
		return false
	case l.hadTurn: // under sequence, whoever goes on past a letter has given up its order
		return !l.parks && p.rules.Order.Latest != nil
	}
	return l.serial <= k.deletion.lastLetter
}

// rowPrint changes with each record that the latest rule releases. A tombstone keeps it as its fingerprint.
func (k *keyState) rowPrint() fingerprint {
	revived := k.endsInTombstone() && k.deletion.revived
	return fingerprintOf(xxh3.HashSeed(k.position, uint64(k.next)<<1|uint64(flagIf(revived, 1))))
}

// replayTombstone deletes the key that the letter is for, even if its Kafka key has come with another since.
func (p *Processor) replayTombstone(k *keyState, e *event) {
	p.noteDeletion(k)
	e.print = k.rowPrint()
	p.enqueue(k, e)
}

// rerouteLetter keeps a retried record from passing for the start of a producer's repeats, which would have
// the key's next tombstone dropped.
func (p *Processor) rerouteLetter(k *keyState, e *event) {
	if k == nil {
		p.reroute(e)
		return
	}
	lastStale, replaying := k.lastStale, k.replaying()
	p.reroute(e)
	k.lastStale = k.lastStale && lastStale
	k.noteOld(k.replaying() && replaying)
}
