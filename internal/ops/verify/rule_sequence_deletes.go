package verify

import (
	"github.com/eosproc/eosproc/processor/route"
)

const causeResentDelete = "it is a tombstone that came again, after a record from before the last one"

// hasPlainLane reports that the key's numbers came by one lane and left no gap, and that nothing else happened
// to it. The order of the offsets then decides every fate, those of its tombstones too.
func (k numberedKey) hasPlainLane() bool {
	if k.AnyFirst || k.ForgetAfter > 0 || k.unseen != "" || k.history.lettersLost || len(k.late) > 0 {
		return false
	}
	var identityByNumber []uint64
	for _, in := range k.records {
		if in.leftTrace() || !in.sameLane(k.records[0]) || in.format1 && k.history.upgraded {
			return false
		}
		switch place := in.number - k.First; {
		case in.bare:
		case place == int64(len(identityByNumber)):
			identityByNumber = append(identityByNumber, in.identity)
		case place < 0 || place > int64(len(identityByNumber)) || identityByNumber[place] != in.identity:
			return false
		}
	}
	return true
}

// byOffset gives the turns of a key that hasPlainLane.
func (k numberedKey) byOffset() (turns []turn) {
	lane := plainLane{newest: k.First - 1, deletesOnce: k.rules.Tombstones == route.ProcessTombstones}
	for _, in := range k.records {
		if t := (turn{input: in, rank: int64(len(turns))}); lane.takes(&t) {
			turns = append(turns, t)
		} else {
			k.report.Fates.Duplicate++
		}
	}
	return turns
}

// plainLane follows a key's tombstones among its numbers. A producer that sends a stretch again repeats its
// tombstones too, and the key must still end as it does in the source. So a tombstone is dropped while older
// numbers are being sent again, and the newest number has a second turn if a repeated tombstone may have deleted it.
type plainLane struct {
	// deletesOnce is set if a tombstone for a key that is already deleted is dropped.
	deletesOnce bool
	// newest is the highest number so far, and deletedAt what it was at the last tombstone.
	newest, deletedAt int64
	hadTombstone      bool
	// mayBeResent is set once a tombstone has followed another with a new number between them.
	mayBeResent bool
	// revived is set if the newest number has had its second turn since the last tombstone.
	revived bool
	// resending is set while the last number seen is an old one from before the last tombstone.
	resending bool
}

// takes reports whether the lane's next record has a turn.
func (l *plainLane) takes(t *turn) bool {
	deleted := l.hadTombstone && l.deletedAt == l.newest
	if !t.bare {
		l.resending = l.hadTombstone && t.number <= l.deletedAt && t.number < l.newest
	}
	switch {
	case t.bare && l.resending:
		t.dropCause = causeResentDelete
		return false
	case t.bare && (!deleted || l.revived || !l.deletesOnce):
		l.mayBeResent = l.mayBeResent || l.hadTombstone && !deleted
		l.hadTombstone, l.deletedAt, l.revived = true, l.newest, false
	case !t.bare && t.number > l.newest:
		l.newest = t.number
	case !t.bare && t.number == l.newest && deleted && l.mayBeResent && !l.revived:
		l.revived, t.cause = true, causeRevived
	default:
		return false
	}
	return true
}
