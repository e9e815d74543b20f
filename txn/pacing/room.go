package pacing

import (
	"github.com/eosproc/eosproc/internal/budget"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// Room is one task's claim on the pools for batches and calls. One goroutine uses it.
//
// A task works in rounds, and cannot know beforehand what one will take. So before each it gets room for one more
// turn, and afterwards it claims what it really holds:
//
//	resting --Enter--> working --Leave--> resting
//	resting --Enter, and a pool is full--> waiting --Granted--> resting
//
// To ask the pool for each record would be exact, but would put a lock on every record's path.
type Room struct {
	// Granted is signalled when room that the task waits for has come.
	Granted wait.Signal

	stage *StageMemory
	// turn and moreCalls are the room for this round. batch and calls are what earlier rounds took. The two for
	// calls are nil if no step waits.
	turn, batch, moreCalls, calls *budget.Claim
	// turnBytes is what the last Enter expected of a turn.
	turnBytes int
}

// NewRoom returns a room that holds nothing.
func NewRoom(stage *StageMemory) *Room {
	r := &Room{Granted: wait.NewSignal(), stage: stage, batch: stage.Batches.Claim(nil)}
	if r.turn = stage.Batches.Claim(r.Granted); stage.Calls != nil {
		r.moreCalls, r.calls = stage.Calls.Claim(r.Granted), stage.Calls.Claim(nil)
	}
	return r
}

// Enter reports whether the task may work. known is what the largest turn that it can see coming may take.
func (r *Room) Enter(known int) bool {
	r.turnBytes = max(r.stage.Turn(), known)
	return r.turn.Ask(r.turnBytes)
}

// CallLimit returns the bytes from which the task opens no further job in this round. It has open ones of so many,
// and its stage must have steps that wait.
//
// A task below its fair part waits in line for more. One above that only gets what is spare while half the pool is
// free. So a task whose calls hang leaves room for the others, and one that is busy alone is not held to its part.
func (r *Room) CallLimit(open int) int {
	pool := r.stage.Calls.Usage()
	step := min(max(r.turnBytes, pool.Size/64), pool.Size/4)
	if open < r.stage.CallsOfATask() {
		r.moreCalls.Ask(step)
	} else if pool.Used < pool.Size/2 {
		r.moreCalls.Grow(step)
	}
	return open + r.moreCalls.Held()
}

// Round describes what a task holds after a round.
type Round struct {
	// Batch is the bytes of the open batch that no permit covers, and Overshoot how far that went past its limit.
	Batch, Overshoot int
	// Calls is the bytes of the open jobs. AtCallLimit is set if that keeps the task from opening more.
	Calls       int
	AtCallLimit bool
}

// Leave ends a round that Enter allowed.
func (r *Room) Leave(did Round) {
	r.stage.NoteTurn(did.Overshoot)
	r.batch.Set(did.Batch)
	r.turn.Release()
	if r.calls == nil {
		return
	}
	r.calls.Set(did.Calls)
	if r.moreCalls.Waits() {
		return
	}
	// A grant that came during the round has signalled, so the task asks again too.
	hadSome := r.moreCalls.Held() > 0
	if r.moreCalls.Release(); did.AtCallLimit && (hadSome || did.Calls < r.stage.CallsOfATask()) {
		r.Granted.Send()
	}
}

// Pressed reports that the open batch should commit at once, because some task waits for its memory.
func (r *Room) Pressed() bool { return r.stage.Batches.Contended() }

// EndBatch returns the claim of the batch that begins to commit, which its caller releases when that is over.
func (r *Room) EndBatch() *budget.Claim {
	ended := r.batch
	r.batch = r.stage.Batches.Claim(nil)
	return ended
}

// Close gives back all that the room holds.
func (r *Room) Close() {
	for _, c := range []*budget.Claim{r.turn, r.batch, r.moreCalls, r.calls} {
		if c != nil {
			c.Release()
		}
	}
}
