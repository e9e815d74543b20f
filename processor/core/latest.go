package core

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
)

// admitLatest applies the latest rule.
func (p *Processor) admitLatest(k *keyState, tx *Tx) {
	notes := p.currentNotes(k)
	position, age, err := p.locate(k, &notes, tx)
	if err != nil {
		err = fmt.Errorf("latest %s: %w", p.rules.Order.Latest.Source(), err)
	}
	digest, identityErr := p.identify(tx)
	if position.Order == nil || identityErr != nil {
		p.unreadable(k, tx, cmp.Or(err, identityErr))
		return
	}
	dropRepeats := p.rules.Order.DropRepeats
	if stale := age == expression.Older || age == expression.Unsure; err == nil && stale != k.lastStale {
		k.lastStale, k.dirty = stale, true
	}
	if k.deletion != nil { // after an edit its position is the earlier expression's
		k.noteOld(age == expression.Older && p.editSince(&notes) == nil && bytes.Compare(position.Order, k.deletion.position) <= 0)
	}
	switch {
	case err != nil:
		p.deadLetter(k, &tx.in, letter{reason: Unreadable, problem: err.Error()})
	case age == expression.Newer:
		p.moveTo(k, &notes, position)
		p.addTie(k, &notes, digest)
		p.take(k, tx)
	case age == expression.Older:
		p.dropStale(k, tx)
	case age == expression.Same && dropRepeats, age != expression.Unsure && !dropRepeats && p.hadEvent(k, &notes, tx, digest):
		p.admitRepeat(k, tx)
	case age != expression.Same:
		p.deadLetter(k, &tx.in, letter{reason: Late, problem: "order.latest was edited, and the key's position from before cannot show " +
			"that this event is newer. If it is, run `eosproc clear-position` for the key, or with --all, and retry it"})
	case !notes.hasRoom(k):
		p.deadLetter(k, &tx.in, letter{reason: Late, problem: fmt.Sprintf("the key has had %d events at this position, and more cannot be told "+
			"from repeats. Add a field to order.latest that tells them apart; to release this one, run `eosproc clear-position` and retry it", k.next)})
	default:
		p.addTie(k, &notes, digest)
		p.take(k, tx)
	}
}

func (p *Processor) dropStale(k *keyState, tx *Tx) {
	if topic := p.rules.Order.StaleTopic; topic != "" {
		if err := cmp.Or(p.addOutput(tx, p.sinkOf(&Sink{Topic: topic})), p.readyOutputs(tx)); err != nil {
			p.deadLetter(k, &tx.in, letter{reason: TooLarge, problem: err.Error()})
			return
		}
		p.send(tx)
	}
	p.totals.Stale++
}
