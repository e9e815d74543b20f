package verify

import (
	"slices"

	"github.com/eosproc/eosproc/processor/core"
)

const causeResentDelete = "it is a tombstone that came again, after a record from before the last one"

// followsPlainLane reports that a key has tombstones, and that its numbers came by one lane and left no gap.
// The order of the offsets then decides every fate.
func (a *audit) followsPlainLane(records []*input) bool {
	order := &a.rules.Order
	if order.Sequence == nil || order.AnyFirst || order.ForgetAfter > 0 || a.unseen != "" || a.history.lettersLost || len(a.key.late) > 0 ||
		!slices.ContainsFunc(records, func(in *input) bool { return in.bare }) {
		return false
	}
	var identities []uint64 // by number
	for _, in := range records {
		if in.held || in.last != nil || !in.sameLane(records[0]) || in.format1 && a.history.upgraded {
			return false
		}
		switch place := in.number - order.First; {
		case in.bare:
		case place == int64(len(identities)):
			identities = append(identities, in.identity)
		case place < 0 || place > int64(len(identities)) || identities[place] != in.identity:
			return false
		}
	}
	return true
}

// byPlainLane gives the turns of a key that followsPlainLane. A producer that sends a stretch again repeats
// its tombstones too, and the key must still end as it does in the source.
func (a *audit) byPlainLane(records []*input) (turns []turn) {
	newest := a.rules.Order.First - 1
	var deletedAt int64 // the newest number at the last tombstone
	var hadTombstone, mayBeResent, revived, replaying bool
	for _, in := range records {
		t, deleted := turn{input: in, rank: int64(len(turns))}, hadTombstone && deletedAt == newest
		if !in.bare {
			replaying = hadTombstone && in.number <= deletedAt && in.number < newest
		}
		switch {
		case in.bare && replaying:
			in.dropCause = causeResentDelete
			a.Fates.Duplicate++
			continue
		case in.bare && (!deleted || revived || a.rules.Tombstones != core.ProcessTombstones):
			mayBeResent = mayBeResent || hadTombstone && !deleted
			hadTombstone, deletedAt, revived = true, newest, false
		case !in.bare && in.number > newest:
			newest = in.number
		case !in.bare && in.number == newest && deleted && mayBeResent && !revived:
			revived, t.cause = true, causeRevived
		default:
			a.Fates.Duplicate++
			continue
		}
		turns = append(turns, t)
	}
	return turns
}
