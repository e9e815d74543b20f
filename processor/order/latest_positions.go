package order

import (
	"cmp"
	"fmt"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/processor/keys"
	"github.com/eosproc/eosproc/processor/stored"
)

// positions compares a record's position with its key's.
//
// The expression of `latest` is the one order setting that may be edited in a stage that has state. So each
// position remembers the expression that gave it, and one from an earlier expression is compared as far as the two agree.
type positions struct {
	task *Task
	// today is the present expression as stored.PositionNotes.Under holds it.
	today []byte
	// edits holds, for each earlier expression, how it relates to the present one.
	edits map[string]*expression.Edit
}

func newPositions(t *Task) *positions {
	p := &positions{task: t, edits: map[string]*expression.Edit{}}
	if t.FirstBy != "" {
		p.today = []byte(t.By.Stored())
	}
	return p
}

// notesOf returns slices that are valid until the key's notes are next set.
func (p *positions) notesOf(k *keys.Key) stored.PositionNotes {
	notes, err := k.PositionNotes()
	p.task.Batch.Check("a key's position", err)
	return notes
}

// stands reports that the key has a position, which no operator has cleared.
func (p *positions) stands(k *keys.Key, notes *stored.PositionNotes) bool {
	return len(k.Position) > 0 && notes.Epoch == p.task.Batch.Totals.PositionEpoch
}

// editSince returns nil if the present expression gave the key's position.
func (p *positions) editSince(notes *stored.PositionNotes) *expression.Edit {
	if string(notes.Under) == string(p.today) {
		return nil
	}
	earlier := cmp.Or(string(notes.Under), p.task.FirstBy)
	if p.edits[earlier] == nil {
		p.edits[earlier] = p.task.By.EditedFrom(earlier)
	}
	return p.edits[earlier]
}

// locate evaluates the position of the record in scope, and compares it with the key's.
func (p *positions) locate(k *keys.Key, notes *stored.PositionNotes, scope *expression.Scope) (expression.Position, expression.Age, error) {
	const longest = stored.MaxKeyBytes / 2
	position, err := p.task.By.Locate(scope)
	switch {
	case err != nil:
		return position, expression.Unsure, err
	case len(position.Order) > longest:
		return position, expression.Unsure, fmt.Errorf("the position is longer than %d bytes", longest)
	case !p.stands(k, notes):
		return position, expression.Newer, nil
	}
	last := expression.Position{Order: k.Position, Forms: notes.Forms}
	if edit := p.editSince(notes); edit != nil {
		return position, edit.Compare(scope, position, last), nil
	}
	sign, err := p.task.By.Compare(scope, position, last)
	if err != nil {
		return position, expression.Unsure, err
	}
	return position, [...]expression.Age{expression.Older, expression.Same, expression.Newer}[sign+1], nil
}

// show returns the key's position for people to read, or "" if it has none.
func (p *positions) show(k *keys.Key) string {
	notes := p.notesOf(k)
	if !p.stands(k, &notes) {
		return ""
	}
	position := expression.Position{Order: k.Position, Forms: notes.Forms}
	if edit := p.editSince(&notes); edit != nil {
		return stored.Clip(edit.Show(position)) + ", by an earlier order.latest"
	}
	return stored.Clip(p.task.By.Show(position))
}
