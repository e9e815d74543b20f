package core

import (
	"context"
	"errors"
	"fmt"
)

var errLostRecord = errors.New("a held record is missing")

// take runs an admitted record, or puts it in line behind its key's others.
func (p *Processor) take(k *keyState, tx *Tx) {
	if k.idle() {
		p.start(k, tx)
	} else {
		p.enqueue(k, &tx.in)
	}
}

// advance takes the key through its held records and its deadlines, as far as it can go now.
func (p *Processor) advance(k *keyState) {
	p.releaseHeld(k)
	for (p.keepsTime || len(k.lines) > 0) && p.err == nil && p.passTime(k) {
		p.releaseHeld(k)
	}
}

func (p *Processor) releaseHeld(k *keyState) {
	if k.running {
		return
	}
	k.deferred = false
	if k.retryAt > 0 && k.retryAt <= p.now {
		k.retryAt, k.dirty = 0, true
	}
	for !k.running && k.parking == 0 && k.retryAt == 0 && p.releaseNext(k) {
	}
}

func (p *Processor) releaseNext(k *keyState) bool {
	at := place{k, laneQueue, k.head}
	if k.queued() == 0 {
		if k.early == 0 {
			return false
		}
		at = place{k, laneEarly, k.next}
	}
	held, stored := p.peek(at)
	if held == nil {
		if at.lane == laneQueue {
			p.check("a key's stash", errLostRecord)
		}
		return false
	}
	if p.Saturated() || stored && !p.budget.canDrain() {
		k.deferred = true
		return false
	}
	taken := p.budget.taken
	tx := p.tx
	tx.resume(held, k.key())
	if at.lane == laneQueue {
		tx.queued = true
		if k.lastError != "" {
			p.beginRetry(k, tx)
		}
		p.start(k, tx)
	} else {
		p.unhold(at)
		if k.early--; k.early == 0 {
			k.highest, k.gapFrom = 0, 0
		}
		p.takeNumbered(k, tx)
	}
	if stored {
		p.budget.countAsDrained(held, taken)
	}
	return true
}

// start begins a record's turn.
func (p *Processor) start(k *keyState, tx *Tx) {
	tx.owner, tx.scope.State, tx.attempt = k, k.state, int(k.attempts)+1
	if p.keepsTime {
		k.turnAt = max(k.turnAt, tx.in.earliest())
		tx.turnAt = k.turnAt
	}
	switch {
	case p.rules.spellings != nil && p.rules.InArrivalOrder() && p.parkIfMerged(k, tx, true):
	case tx.in.kind == oversize:
		p.settle(tx, &verdict{reason: TooLarge, cause: errors.New(p.oversizeProblem())})
	case tx.passes():
		p.settle(tx, p.meetConditions(tx))
	case tx.in.Value == nil && tx.in.kind != tombstone && p.rules.NeedsJSON && p.rules.InArrivalOrder():
		p.settle(tx, &verdict{reason: Unreadable, cause: errTombstone})
	default:
		p.runSteps(tx)
	}
}

// runSteps goes on from tx.step, to the end or to a step that may wait.
func (p *Processor) runSteps(tx *Tx) {
	for ; tx.step < len(p.rules.Steps); tx.step++ {
		step := &p.rules.Steps[tx.step]
		applies, err := holds(step.When, tx)
		if err == nil && applies {
			if step.Concurrency > 0 {
				p.suspend(tx)
				return
			}
			err = tx.run(context.Background())
		}
		if err != nil {
			p.settle(tx, err)
			return
		}
	}
	p.settle(tx, nil)
}

// settle ends a turn: the record takes effect whole, waits for a retry, or is dead-lettered.
func (p *Processor) settle(tx *Tx, err error) {
	if err = p.conclude(tx, err); err == nil {
		p.finish(tx)
		return
	}
	tx.in.Value = tx.original
	problem := err.Error()
	if tx.step < len(p.rules.Steps) && tx.in.kind != oversize {
		problem = "step " + p.rules.Steps[tx.step].Name + ": " + problem
	}
	v, k := verdictOf(err), tx.owner
	switch retry := p.rules.Retry; {
	case v.action == postpone:
		p.retryLater(tx, problem, v.wait.Milliseconds())
	case v.reason == "" && int(k.attempts) < len(retry):
		p.retryLater(tx, problem, max(retry[k.attempts], v.wait).Milliseconds())
		k.attempts++
		p.totals.Retries++
	default:
		l := letter{reason: v.reason, problem: problem, attempts: k.attempts + 1, hadTurn: true}
		if l.reason == "" {
			l.reason = Exhausted
		}
		l.parks = l.reason != Unreadable || p.rules.Order.Latest == nil
		p.finish(tx)
		p.prepareCalls(&tx.in)
		p.deadLetter(k, &tx.in, l)
	}
}

// conclude makes the record's outputs and state change, unless the steps or the sinks failed.
func (p *Processor) conclude(tx *Tx, stepErr error) error {
	fate := &p.totals.Released
	var err error
	if stepErr == nil {
		err = p.addOutputs(tx)
	} else {
		fate, err = p.concludeEarly(tx, stepErr)
	}
	unrouted := stepErr == nil && len(tx.outputs) == 0
	if err == nil {
		err = p.readyOutputs(tx)
	}
	if err == nil {
		err = p.keepState(tx, fate == &p.totals.Released)
	}
	if err != nil {
		return err
	}
	if unrouted {
		p.totals.Unrouted++
	}
	p.send(tx)
	*fate++
	return nil
}

// concludeEarly handles the errors by which a step ends a record without failing it.
func (p *Processor) concludeEarly(tx *Tx, stepErr error) (fate *int64, err error) {
	switch action := verdictOf(stepErr).action; {
	case action == drop && tx.repeated:
		tx.undo()
		return &p.totals.Duplicate, nil
	case action == drop:
		return &p.totals.Filtered, nil
	case action == refuse && p.rules.Steps[tx.step].Else != nil:
		// A refused id stays seen: the same request must not be granted the second time.
		seen := tx.seen
		tx.undo()
		tx.seen = seen
		return &p.totals.Refused, p.addOutputIfWanted(tx, p.sinkOf(p.rules.Steps[tx.step].Else))
	}
	return nil, stepErr
}

// keepState is the last thing that can fail, and changes nothing if it does.
func (p *Processor) keepState(tx *Tx, released bool) error {
	k := tx.owner
	if size := len(tx.scope.State); size > p.maxStored {
		return &verdict{reason: TooLarge, cause: fmt.Errorf(
			"the key's state would have %d bytes, and %s takes %d", size, p.rules.Changelog(), p.maxStored)}
	}
	if lastWhen := p.rules.Order.LastWhen; lastWhen != nil && !tx.undone {
		last, err := holds(lastWhen, tx)
		if err != nil {
			return err
		}
		if last {
			k.finishedAt, k.dirty = max(tx.in.arrived, tx.turnAt), true
		} else if released && k.finishedAt != 0 && tx.in.kind != tombstone {
			k.finishedAt, k.dirty = 0, true
		}
	}
	if tx.stateChanged {
		k.state, k.dirty = append(k.state[:0], tx.scope.State...), true
	}
	for _, id := range tx.seen {
		p.keepSeen(k, id)
	}
	return nil
}

// finish takes a record whose turn is over out of line.
func (p *Processor) finish(tx *Tx) {
	k := tx.owner
	if tx.queued {
		p.dequeue(k)
		k.attempts, k.lastError = 0, ""
	}
	if k.since != 0 {
		k.since, k.dirty = p.now, true
	}
}

func (p *Processor) retryLater(tx *Tx, problem string, wait int64) {
	k := tx.owner
	p.keepInLine(tx)
	k.retryAt, k.lastError, k.dirty = p.now+max(wait, 1), clip(problem), true
	if p.keepsTime {
		k.moveOn(k.turnAt + wait)
	}
}

func (p *Processor) beginRetry(k *keyState, tx *Tx) {
	p.uncommitted.add(&tx.in)
	p.rules.inferCalls(k.key(), &tx.in, k.lastError, nil)
}

// keepInLine makes the record the head of its key's queue, with the notes of its calls so far.
func (p *Processor) keepInLine(tx *Tx) {
	if tx.queued && !tx.noted {
		return
	}
	input := tx.input()
	p.prepareCalls(input)
	if tx.queued {
		p.replaceHead(tx.owner, input)
	} else {
		p.enqueue(tx.owner, input)
	}
	tx.in.calls, tx.queued, tx.noted = input.calls, true, false
}

// InArrivalOrder reports that the stage has no order rule.
func (r *Rules) InArrivalOrder() bool { return r.Order.Sequence == nil && r.Order.Latest == nil }
