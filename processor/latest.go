package processor

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
)

// admitLatest applies the latest rule.
func (p *Processor) admitLatest(k *keyState, tx *Tx) {
	if tx.in.kind == tombstone {
		// A tombstone follows its delete, so it is as stale as that was.
		if k.lastStale {
			p.dropStale(k, tx)
		} else {
			p.take(k, tx)
		}
		return
	}
	latest := p.rules.Order.Latest
	position, err := latest.Position(&tx.scope)
	if err != nil {
		p.unreadable(k, tx, fmt.Errorf("latest %s: %w", latest.Source(), err))
		return
	}
	if err := p.identify(tx); err != nil {
		p.unreadable(k, tx, err)
		return
	}
	if len(position) > MaxKeyBytes/2 {
		p.unreadable(k, tx, fmt.Errorf("latest %s: the position is longer than %d bytes", latest.Source(), MaxKeyBytes/2))
		return
	}
	if !expression.Comparable(position, k.position) {
		p.unreadable(k, tx, fmt.Errorf("latest %s: this position and the key's last cannot be compared: one is text, the other a number or time", latest.Source()))
		return
	}
	age := bytes.Compare(position, k.position)
	if stale := age < 0; stale != k.lastStale {
		k.lastStale, k.dirty = stale, true
	}
	switch {
	case age < 0:
		p.dropStale(k, tx)
		return
	case age > 0 || !k.started:
		k.started, k.next, k.prints = true, 0, k.prints[:0]
		k.position = append(k.position[:0], position...)
	case p.rules.Order.DropRepeats || p.remembers(k, tx.in.print):
		p.totals.Duplicate++
		return
	}
	p.useNumber(k, tx.in.print)
	p.take(k, tx)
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
