package core

import (
	"fmt"
)

// admitNumbered applies the sequence rule.
func (p *Processor) admitNumbered(k *keyState, tx *Tx) {
	order := &p.rules.Order
	n, err := order.Sequence.Sequence(&tx.scope)
	if err != nil {
		p.unreadable(k, tx, fmt.Errorf("sequence %s: %w", order.Sequence.Source(), err))
		return
	}
	tx.in.number = n
	if _, err := p.identify(tx); err != nil {
		p.unreadable(k, tx, err)
		return
	}
	if k.deletion != nil {
		k.noteOld(n <= k.deletion.after && n < k.newest() && n < k.next)
	}
	if !k.started {
		k.started, k.next = true, order.First
		if order.AnyFirst {
			k.next = n
		}
	}
	if n < k.next {
		p.repeat(k, tx, p.pageOf(k, n).at(n))
	} else if held := p.earlyAt(k, n); held != nil {
		p.repeat(k, tx, held.print)
	} else if n == k.next {
		p.takeNumbered(k, tx)
	} else {
		if order.SkipGapsAfter > 0 && k.early == 0 {
			k.gapFrom = max(k.turnAt, tx.in.arrived)
		}
		p.hold(place{k, laneEarly, n}, &tx.in)
		k.early, k.highest = k.early+1, max(k.highest, n)
	}
}

func (p *Processor) earlyAt(k *keyState, n int64) *event {
	if k.early == 0 || n > k.highest {
		return nil
	}
	held, _ := p.peek(place{k, laneEarly, n})
	return held
}

// repeat settles a record whose number is taken, by the event with the fingerprint earlier.
func (p *Processor) repeat(k *keyState, tx *Tx, earlier fingerprint) {
	order := &p.rules.Order
	switch {
	case !order.AnyFirst && tx.in.number < order.First:
		p.deadLetter(k, &tx.in, letter{reason: Late, problem: fmt.Sprintf(
			"number %d is below the first number, %d: set order.first if producers start lower", tx.in.number, order.First)})
	case order.DropRepeats || tx.in.print == earlier || p.rules.printInFormat1(&tx.scope) == earlier:
		p.admitRepeat(k, tx)
	case earlier == 0:
		p.deadLetter(k, &tx.in, letter{reason: Late, problem: p.whyLate(k, tx.in.number)})
	default:
		k.noteOld(false)
		p.deadLetter(k, &tx.in, letter{reason: Conflict, parks: true, problem: fmt.Sprintf(
			"number %d was already used by a different event: skip this one, or retry it with a corrected number", tx.in.number)})
	}
}

// whyLate explains a used number of which the key has no event.
func (p *Processor) whyLate(k *keyState, n int64) string {
	why := "skip_gaps_after or an operator's skip gave it up"
	if k.next-n > Remembered {
		why = "it is too far back to compare with the event that had it"
	} else if p.rules.Order.AnyFirst {
		why += ", or the key began at a later one"
	}
	return fmt.Sprintf("number %d came after the key had gone on to %d: %s. It cannot take its place any more. "+
		"Skip it, or retry it with a number that is still free", n, k.next-1, why)
}

// takeNumbered gives the key's next number its turn.
func (p *Processor) takeNumbered(k *keyState, tx *Tx) {
	trailer := place{k, laneTrailer, k.next}
	p.useNumber(k, tx.in.print)
	k.noteProgress(tx.in.arrived)
	p.take(k, tx)
	if k.trailers == 0 {
		return
	}
	if e, _ := p.peek(trailer); e != nil {
		p.unhold(trailer)
		k.trailers--
		p.enqueue(k, e)
	}
}

// admitTrailer passes a tombstone that has no number after all the records that came before it.
func (p *Processor) admitTrailer(k *keyState, tx *Tx) {
	if k.early == 0 {
		p.take(k, tx)
		return
	}
	at := place{k, laneTrailer, k.highest}
	if held, _ := p.peek(at); held != nil {
		p.totals.Duplicate++
		return
	}
	p.hold(at, &tx.in)
	k.trailers++
}

// skipGap gives up the numbers that are missing below the early record lowest.
func (p *Processor) skipGap(k *keyState, lowest *event) {
	if lowest.number > k.highest || lowest.number < k.next {
		p.check("a key's stash", errLostRecord)
		return
	}
	p.skipTo(k, lowest.number)
	p.totals.SkippedGaps++
}
