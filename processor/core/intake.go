package core

import (
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

var errNoKafkaKey = errors.New("the record has no Kafka key: give it one, or name a field with the stage's `key`")

// Receive takes a record from a source, as one that has just arrived. It keeps the record's bytes, but not
// the pointer.
func (p *Processor) Receive(r *record.Record) { p.route(p.open(r)) }

// open begins the way of a source's record.
func (p *Processor) open(r *record.Record) *Tx {
	p.totals.Read++
	p.count(r)
	tx := p.tx
	tx.begin(r, p.now)
	tx.in.reread, tx.in.format1 = p.wasRead(r), covers(p.layout.Format1, r)
	return tx
}

func (p *Processor) count(r *record.Record) {
	p.budget.records++
	p.budget.taken += r.Size()
	p.budget.touched = true
}

// route finds a record's key, and takes the record here or sends it home.
func (p *Processor) route(tx *Tx) {
	r := &tx.in.Record
	if r.Value == nil && p.isBareTombstone(tx) {
		switch p.rules.Tombstones {
		case DropTombstones:
			p.totals.Tombstones++
			return
		case PassTombstones, ProcessTombstones:
			tx.in.kind = tombstone
		}
	}
	if !r.Fits(p.maxStored) {
		tx.in.kind = oversize
	}
	key, err := p.keyOf(tx)
	if tx.in.kind == oversize {
		tx.in.Key, tx.in.Value, tx.original, tx.in.Headers = key, nil, nil, nil
	}
	if err != nil {
		p.deadLetter(nil, &tx.in, letter{reason: Unreadable, problem: err.Error()})
		return
	}
	if home := p.rules.Partitioner.Of(key, p.layout.Homes); home != p.layout.Task {
		p.forward(home, key, &tx.in)
		return
	}
	p.admit(key, tx)
}

// isBareTombstone reports whether a null value has no number or position either.
func (p *Processor) isBareTombstone(tx *Tx) bool {
	var err error
	switch order := &p.rules.Order; {
	case order.Sequence != nil:
		_, err = order.Sequence.Sequence(&tx.scope)
	case order.Latest != nil:
		_, err = order.Latest.Position(&tx.scope)
	default:
		return true
	}
	return err != nil
}

func (p *Processor) keyOf(tx *Tx) ([]byte, error) {
	key, err := p.rules.KeyOf(&tx.scope)
	switch {
	case err != nil && tx.in.Value == nil && tx.in.kind != tombstone && p.rules.Key != nil && p.rules.Key.UsesValue():
		return nil, errTombstone
	case len(key) > MaxKeyBytes:
		return nil, fmt.Errorf("the key has %d bytes, and the limit is %d", len(key), MaxKeyBytes)
	case p.aliased && err == nil:
		return p.followAlias(&tx.in.Record, key)
	}
	return key, err
}

// KeyOf returns the stage's key of the record in scope.
func (r *Rules) KeyOf(scope *expression.Scope) ([]byte, error) {
	if r.Key == nil || scope.Record.Value == nil && r.keysTombstonesByKafkaKey() {
		if scope.Record.Key == nil {
			return nil, errNoKafkaKey
		}
		if r.Key != nil {
			return r.impliedKey(scope.Record), nil
		}
		return scope.Record.Key, nil
	}
	key, err := r.Key.Name(scope)
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", r.Key.Source(), err)
	}
	if len(key) == 0 { // or unrelated records would share one key's order and state
		return nil, fmt.Errorf("the record has no key: %s is missing, null or empty", r.Key.Source())
	}
	if r.spellings != nil {
		return r.spellings.Keys(key, r.Key.GivesText(scope))[0], nil
	}
	return key, nil
}

// admit takes a record that is at its home.
func (p *Processor) admit(key []byte, tx *Tx) {
	k := p.load(key)
	tx.scope.Key = key
	if (p.keepsTime || len(k.lines) > 0) && p.waitsForClock(k, &tx.in) {
		p.joinLine(k, &tx.in)
	} else {
		p.applyOrderRule(k, tx)
	}
	if k.early > 0 || k.queued() > 0 || len(k.lines) > 0 {
		p.advance(k)
	}
}

func (p *Processor) applyOrderRule(k *keyState, tx *Tx) {
	p.noteJudged(&tx.in)
	switch order := &p.rules.Order; {
	case p.rules.InArrivalOrder():
		p.take(k, tx)
	case tx.in.kind == oversize:
		p.deadLetter(k, &tx.in, letter{reason: TooLarge, problem: p.oversizeProblem(), parks: true})
	case p.rules.spellings != nil && p.parkIfMerged(k, tx, false):
	case tx.in.kind == tombstone:
		p.admitTombstone(k, tx)
	case order.Sequence != nil:
		p.admitNumbered(k, tx)
	default:
		p.admitLatest(k, tx)
	}
}

func (p *Processor) oversizeProblem() string {
	return fmt.Sprintf("the record is larger than %d bytes, the most that %s and %s can keep: raise their max.message.bytes",
		p.maxStored, p.rules.Changelog(), p.rules.Inbox())
}

func (p *Processor) unreadable(k *keyState, tx *Tx, err error) {
	if tx.in.Value == nil {
		err = errTombstone
	}
	k.noteOld(false)
	p.deadLetter(k, &tx.in, letter{reason: Unreadable, problem: err.Error()})
}
