package operate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

// Misdirected returns an error if q asks about a key that another task owns. This task would wrongly
// answer that it has never seen the key.
func (q Query) Misdirected(p *core.Inspector, task int32) error {
	if q.Kind != keyKind {
		return nil
	}
	if home := p.HomeOf(q.Key.bytes()); home != task {
		return fmt.Errorf("this key belongs to task %d, not to task %d", home, task)
	}
	return nil
}

// Answer answers q from one task's state.
func (q Query) Answer(p *core.Inspector, task int32) Answer {
	a := Answer{Task: &task}
	if q.Limit = min(cmp.Or(q.Limit, maxPage), maxPage); len(q.Reasons) == 0 {
		q.Reasons = []Reason{""}
	}
	switch q.Kind {
	case keyKind:
		a.Key = new(keyStatusOf(p.Key(q.Key.bytes()), task, true))
	case waitersKind:
		q.listWaiters(p, &a)
	case lettersKind:
		q.listLetters(p, &a)
	}
	return a
}

func (q Query) listWaiters(p *core.Inspector, a *Answer) {
	var after *core.Waiter
	if q.After != nil {
		after = &core.Waiter{Key: q.After.key.bytes(), Since: time.UnixMilli(q.After.number)}
	}
	var oldest []core.Waiter
	for wait := stored.Gap; wait <= stored.Clock; wait++ {
		if slices.ContainsFunc(q.Reasons, func(r Reason) bool { return r == "" || cmp.Or(r.Wait(), stored.Parked) == wait }) {
			oldest = append(oldest, p.Waiters(wait, after, q.Limit+1)...)
		}
	}
	slices.SortFunc(oldest, func(a, b core.Waiter) int { return cmp.Or(a.Since.Compare(b.Since), bytes.Compare(a.Key, b.Key)) })
	if len(oldest) > q.Limit {
		oldest = oldest[:q.Limit]
		last := oldest[q.Limit-1]
		a.Next = &Cursor{last.Since.UnixMilli(), new(Key(last.Key))}
	}
	for _, waiter := range oldest {
		status := keyStatusOf(p.Outline(waiter.Key), *a.Task, false)
		if slices.ContainsFunc(q.Reasons, status.waitsFor) {
			a.Waiters = append(a.Waiters, status)
		}
	}
}

func (s *KeyStatus) waitsFor(r Reason) bool {
	return r == "" || r.Wait() == s.Wait || r.ofLetter() && slices.ContainsFunc(s.Letters, r.matches)
}

func (q Query) listLetters(p *core.Inspector, a *Answer) {
	const chunk = 16 // A dead letter can be megabytes long, so few are read at once.
	var after *core.Letter
	if from := q.After; from != nil || q.Key != nil {
		from = cmp.Or(from, &Cursor{key: q.Key})
		after = &core.Letter{Key: from.key.bytes(), ID: stored.LetterID{Serial: from.number}}
	}
	for seen, size := 0, 0; seen < q.Limit && size < maxPageBytes; {
		page := p.Letters(after, min(chunk, q.Limit-seen))
		if len(page) == 0 {
			return
		}
		for _, kept := range page {
			if q.Key != nil && (kept.Key == nil || Key(kept.Key) != *q.Key) {
				return
			}
			l := letterOf(kept, q.Values)
			if slices.ContainsFunc(q.Reasons, func(r Reason) bool { return r.matches(l) }) {
				a.Letters = append(a.Letters, l)
			}
			seen, size, after = seen+1, size+len(kept.Record.Value), &kept
		}
	}
	a.Next = &Cursor{after.ID.Serial, keyOf(after.Key)}
}
