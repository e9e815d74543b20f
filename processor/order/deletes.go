package order

import (
	"bytes"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/keys"
	"github.com/eosproc/eosproc/processor/stored"
)

// This file holds what the rules share about tombstones that have no number or position.
//
// Nothing in such a tombstone tells a new one from one that a producer sends again together with the records
// around it. So those records decide, and the key ends as it does in the source:
//
//	what arrives                                                      what happens
//	an old record, no newer than what was deleted, then a tombstone   both are repeats
//	any other tombstone                                               it deletes the key
//	a tombstone, then the key's newest record again                   the record is released again
//
// Under Sequence the last row holds only if the key had an earlier tombstone, of which this one could be a
// repeat. Otherwise a number takes effect once. The key's stored.Deletion remembers what these rows need.

// newest is the highest number that has arrived, or under Latest the rank of the last event at the key's position.
// It is -1 for a key that has had no event.
func newest(k *keys.Key) int64 {
	if k.Early > 0 {
		return k.Highest
	}
	return k.Next - 1
}

// endsInTombstone reports that no new record has arrived since the key's last tombstone.
func endsInTombstone(k *keys.Key) bool {
	return k.Deletion != nil && k.Deletion.After == newest(k) && bytes.Equal(k.Deletion.Position, k.Position)
}

// isDeleted reports that the key's last tombstone stands.
func isDeleted(k *keys.Key) bool { return endsInTombstone(k) && !k.Deletion.Revived }

func isReplaying(k *keys.Key) bool { return k.Deletion != nil && k.Deletion.Replaying }

// noteReplaying tells the key whether the record that has just arrived is from before its last tombstone.
func noteReplaying(k *keys.Key, fromBefore bool) {
	if k.Deletion != nil {
		k.Deletion.Replaying = fromBefore
	}
}

// isAccountedFor reports that a reset brought the record back, and that its key's state still reflects it.
func (t *Task) isAccountedFor(in *batch.Input) bool { return in.Reread && t.ForgetAfter == 0 }

// noteTombstone reports whether the key is deleted already. Even a tombstone that is then dropped came after the
// key's open dead letters, which CheckRetry must know.
func (t *Task) noteTombstone(k *keys.Key) (deleted bool) {
	if deleted = isDeleted(k); deleted {
		t.noteLetters(k)
	}
	return deleted
}

func (t *Task) noteLetters(k *keys.Key) {
	if k.Letters > 0 {
		k.Deletion.LastLetter = t.Batch.Totals.LastSerial()
	}
}

// noteDeletion makes a tombstone the key's last. It returns nil if the key needs no memory of that.
func (t *Task) noteDeletion(k *keys.Key) *stored.Deletion {
	if t.needsNoDeletion(k) {
		return nil
	}
	uncertain := k.Deletion != nil && (k.Deletion.Uncertain || !endsInTombstone(k))
	k.Deletion = &stored.Deletion{Position: slices.Concat(k.Position), After: newest(k), Uncertain: uncertain}
	t.noteLetters(k)
	return k.Deletion
}

// needsNoDeletion reports that the key has had no record, and has no dead letter that could give it one. Nothing
// would come of remembering its deletion, or it would keep for ever a key that should be forgotten.
func (s *Settings) needsNoDeletion(k *keys.Key) bool {
	return !k.Started && k.Letters == 0 && (s.KeepsNewest || s.ForgetAfter > 0)
}

// LetterClosed lets the key forget a deletion that it remembered only for the sake of its dead letters.
func (s *Settings) LetterClosed(k *keys.Key) {
	if s.needsNoDeletion(k) {
		k.Deletion = nil
	}
}

// revive reports whether a repeat of the key's newest record undoes the tombstone that came just before it.
func (t *Task) revive(k *keys.Key, in *batch.Input) bool {
	if !endsInTombstone(k) || k.Deletion.Revivals == 0 || t.isAccountedFor(in) {
		return false
	}
	k.Deletion.Revivals--
	k.Deletion.Revived = true
	return true
}

// releaseAgain gives a record that revived its key a second turn, unless that could have an effect twice.
func (t *Task) releaseAgain() Decision {
	if !t.StepsHaveEffects {
		return Decision{Action: TakeTurn}
	}
	return Decision{Action: DeadLetter, Letter: &stored.Letter{Reason: stored.Late, Admitted: true,
		Problem: "the record came again after a tombstone that may be a repeat too. The key now exists in the source, but is deleted in the sinks. " +
			"Retry the record to write it again, which also runs its steps again, or skip it to leave the key deleted"}}
}

var errCorrectedTombstone = errors.New("a tombstone cannot be given a value, because it has no number or position: skip it, and send the new record to the source")

// CheckRetry returns an error if retrying a dead letter would undo what its key has had since.
//
// Only its arrival places a tombstone, and a dead letter loses its place. So a retry could bring back a key that
// was deleted meanwhile, or delete one that was written again. No rule can see either, so the operator is asked.
func (s *Settings) CheckRetry(k *keys.Key, l *stored.Letter) error {
	switch e := &l.Event; {
	case e.Kind != stored.Tombstone && s.deletedSince(k, l):
		return errors.New("the key was deleted after this record came, and a retry would bring it back: skip the record, or add --force")
	case e.Kind == stored.Tombstone && e.Print != 0 && !l.Parks && !isDeleted(k) && e.Print != rowPrint(k):
		return errors.New("the key was written again after this tombstone came, and a retry would delete it: skip the tombstone, or add --force")
	}
	return nil
}

// deletedSince reports that a tombstone which arrived after the letter's record would take its turn before it.
func (s *Settings) deletedSince(k *keys.Key, l *stored.Letter) bool {
	switch {
	case !isDeleted(k) || k.Early > 0: // Behind a gap, the tombstone is still waiting.
		return false
	case l.Admitted: // Under Sequence, a stage that goes on past a dead letter has given up that record's order.
		return !l.Parks && s.KeepsNewest
	}
	return l.Serial <= k.Deletion.LastLetter
}

// rowPrint changes with each record that Latest releases. A tombstone keeps it as its fingerprint.
func rowPrint(k *keys.Key) stored.Fingerprint {
	seed := uint64(k.Next) << 1
	if endsInTombstone(k) && k.Deletion.Revived {
		seed |= 1
	}
	return stored.FingerprintOf(xxh3.HashSeed(k.Position, seed))
}

// AsRetry calls admit for an old record that an operator retries. It keeps that record from passing for the
// start of a producer's repeats, which would have the key's next tombstone dropped.
func AsRetry(k *keys.Key, admit func()) {
	lastStale, replaying := k.LastStale, isReplaying(k)
	admit()
	k.LastStale = k.LastStale && lastStale
	noteReplaying(k, isReplaying(k) && replaying)
}
