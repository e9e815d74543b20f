package core

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/record"
)

// positionNotes is what a key keeps beside its position under the latest rule. A key from format 1 has
// none, and reads as one whose events at that position all have narrow fingerprints.
type positionNotes struct {
	forms []byte
	// under is the expression that gave the position, or empty for the one that the stage's state was
	// first built with. So a stage whose order.latest was never edited stores nothing here.
	under []byte
	epoch int64 // Totals.PositionEpoch when it was stored

	narrow  int64  // how many of the k.next events at the position format 1 took
	digests []byte // of the first of the others; see ties.go
}

// notesOf returns slices that are valid until the key's notes are next set.
func (p *Processor) notesOf(k *keyState) positionNotes {
	if len(k.notes) == 0 {
		return positionNotes{narrow: k.next}
	}
	r := record.NewReader(k.notes)
	n := positionNotes{forms: r.Bytes(), under: r.Bytes(), epoch: int64(r.Uvarint()), narrow: int64(r.Uvarint()), digests: r.Bytes()}
	p.check("a key's position", r.Err())
	return n
}

// currentNotes is notesOf for a key that a record has come for. It first drops a position that was cleared
// together with all the others.
func (p *Processor) currentNotes(k *keyState) positionNotes {
	notes := p.notesOf(k)
	if len(k.position) > 0 && !p.hasPosition(k, &notes) {
		p.dropPosition(k, &notes)
		return positionNotes{}
	}
	return notes
}

func (p *Processor) setNotes(k *keyState, n *positionNotes) {
	p.value = record.AppendBytes(record.AppendBytes(p.value[:0], n.forms), n.under)
	p.value = record.AppendBytes(binary.AppendUvarint(binary.AppendUvarint(p.value, uint64(n.epoch)), uint64(n.narrow)), n.digests)
	k.notes, k.dirty = append(k.notes[:0], p.value...), true
}

func (p *Processor) hasPosition(k *keyState, n *positionNotes) bool {
	return len(k.position) > 0 && n.epoch == p.totals.PositionEpoch
}

// latestEdits follows the edits of order.latest.
type latestEdits struct {
	today []byte // as positionNotes.under
	from  map[string]*expression.Edit
}

func newLatestEdits(rules *Rules, layout Layout) latestEdits {
	if layout.FirstLatest == "" {
		return latestEdits{}
	}
	return latestEdits{today: []byte(rules.Order.Latest.Stored())}
}

// editSince returns nil if today's expression gave the key's position.
func (p *Processor) editSince(n *positionNotes) *expression.Edit {
	if string(n.under) == string(p.edits.today) {
		return nil
	}
	earlier := cmp.Or(string(n.under), p.layout.FirstLatest)
	if p.edits.from == nil {
		p.edits.from = map[string]*expression.Edit{}
	}
	if p.edits.from[earlier] == nil {
		p.edits.from[earlier] = p.rules.Order.Latest.EditedFrom(earlier)
	}
	return p.edits.from[earlier]
}

// locate evaluates the position of the record in tx, and compares it with the key's.
func (p *Processor) locate(k *keyState, n *positionNotes, tx *Tx) (expression.Position, expression.Age, error) {
	latest := p.rules.Order.Latest
	position, err := latest.Locate(&tx.scope)
	last := expression.Position{Order: k.position, Forms: n.forms}
	switch {
	case err != nil:
		return position, expression.Unsure, err
	case len(position.Order) > MaxKeyBytes/2:
		return position, expression.Unsure, fmt.Errorf("the position is longer than %d bytes", MaxKeyBytes/2)
	case !p.hasPosition(k, n):
		return position, expression.Newer, nil
	}
	if edit := p.editSince(n); edit != nil {
		return position, edit.Compare(&tx.scope, position, last), nil
	}
	age, err := latest.Compare(&tx.scope, position, last)
	if err != nil {
		return position, expression.Unsure, err
	}
	return position, [...]expression.Age{expression.Older, expression.Same, expression.Newer}[age+1], nil
}

// moveTo gives the key a newer position, at which it has had no event yet.
func (p *Processor) moveTo(k *keyState, n *positionNotes, position expression.Position) {
	p.dropTies(k, n)
	if k.deletion != nil && p.editSince(n) != nil {
		k.deletion = nil // its position cannot be compared with today's
	}
	k.started, k.position = true, append(k.position[:0], position.Order...)
	*n = positionNotes{forms: position.Forms, under: p.edits.today, epoch: p.totals.PositionEpoch}
}

// overtaken reports that, under the latest rule, the key is no longer at e's position, or that e has none.
// The rule itself then says where it goes.
func (p *Processor) overtaken(k *keyState, e *event) bool {
	if p.rules.Order.Latest == nil {
		return false
	}
	p.tx.resume(e, k.key())
	notes := p.notesOf(k)
	_, age, err := p.locate(k, &notes, p.tx)
	return err != nil || age != expression.Same && age != expression.SameSoFar
}

// showPosition returns "" for a key that has none.
func (p *Processor) showPosition(k *keyState) string {
	notes := p.notesOf(k)
	if p.rules.Order.Latest == nil || !p.hasPosition(k, &notes) {
		return ""
	}
	position := expression.Position{Order: k.position, Forms: notes.forms}
	if edit := p.editSince(&notes); edit != nil {
		return clip(edit.Show(position)) + ", by an earlier order.latest"
	}
	return clip(p.rules.Order.Latest.Show(position))
}

// clearPosition makes the next event of a key, or with none of every key, its newest. The latter writes
// nothing for each key, so it takes no longer for millions.
func (p *Processor) clearPosition(k *keyState, c *Command) (string, error) {
	switch {
	case p.rules.Order.Latest == nil:
		return "", errors.New("the stage has no order.latest, and so no positions")
	case k == nil:
		p.totals.PositionEpoch++
		return "cleared the positions of all keys", nil
	}
	shown, notes := p.showPosition(k), p.notesOf(k)
	if shown == "" || shown != c.Position {
		return "", errors.New("the key no longer has that position")
	}
	p.dropPosition(k, &notes)
	return "cleared the position " + shown, nil
}

// dropPosition forgets the key's position, and all that was judged by it. A key with open letters stays
// deleted, since a retry of those comes next.
func (p *Processor) dropPosition(k *keyState, n *positionNotes) {
	var kept *deletion
	if k.isDeleted() && k.letters > 0 {
		kept = &deletion{after: -1, lastLetter: k.deletion.lastLetter}
	}
	p.dropTies(k, n)
	k.started, k.lastStale, k.deletion = false, false, kept
	k.position, k.notes, k.dirty = k.position[:0], k.notes[:0], true
}
