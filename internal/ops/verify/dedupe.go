package verify

import (
	"context"
	"errors"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
)

const (
	causeRepeat    = "by the timestamps it came while a `dedupe` step remembered its id, so the id was forgotten too early"
	causeDuplicate = "a `dedupe` step had seen its id"
	causeExpired   = "by the timestamps its id had expired, so a `dedupe` step remembered it for too long"
	causeNewID     = "its id is new to the `dedupe` step, so check whether a step was added or renamed, and took over another's ids"
)

// stepID is an id within one key and one dedupe step.
type stepID struct{ step, id string }

// idUse is the last turn that made a step remember an id.
type idUse struct {
	by      *input
	assumed bool // it may have been a duplicate, so that the id counts from an earlier turn
}

var (
	errRepeat = processor.Reject(errors.New("the audit takes it for a duplicate"))
	errNoID   = errors.New("the result is null or empty")
)

// dedupe stands in for a dedupe step. It notes in the turn what its answer rests on.
func (r *rehearsal) dedupe(stepName string, step core.Effects) func(context.Context, *processor.Tx) error {
	return func(_ context.Context, tx *processor.Tx) error {
		name, err := step.ID.Name(tx.Scope())
		if err == nil && len(name) == 0 {
			err = errNoID
		}
		if err != nil {
			return core.BadExpression(step.ID, err)
		}
		id, t := stepID{stepName, string(name)}, r.turn
		earlier, seen := r.ids[id]
		if r.repeated = seen && r.audit.isRepeat(t, earlier, step.Remembers); !r.repeated {
			r.newIDs = append(r.newIDs, id)
			if !seen && t.cause == "" && t.format1 {
				t.cause = causeNewID
			}
			return nil
		}
		r.ids[id] = idUse{earlier.by, earlier.assumed || t.assumes != ""}
		return errRepeat
	}
}

// isRepeat decides whether a turn came while its id was still remembered from an earlier one.
func (a *audit) isRepeat(t *turn, earlier idUse, remembers time.Duration) bool {
	if !earlier.assumed && !a.mayBeOver(earlier.by, remembers) {
		t.cause = causeDuplicate
		return true
	}
	within, certainly := cameWithin(earlier.by, t.input, remembers)
	if t.cause = causeRepeat; !within {
		// The engine counts from when a turn began, and gives a record in doubt the latest arrival that it can have had.
		t.cause, certainly = causeExpired, certainly && t.format1 && !a.history.upgraded && !a.key.mayHaveWaited
	}
	if !certainly || earlier.assumed {
		t.assumes = whyTimestamps
	}
	return within
}

// keepIDs remembers the ids of a turn that took effect.
func (r *rehearsal) keepIDs() {
	for _, id := range r.newIDs {
		r.ids[id] = idUse{r.turn.input, r.turn.assumes != ""}
	}
}
