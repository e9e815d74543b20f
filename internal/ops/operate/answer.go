package operate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// Misdirected returns an error if q asks for the story of a key that another task holds. This task would
// answer that it has never seen the key.
func (q Query) Misdirected(p *core.Processor, task int32) error {
	if q.Kind != StoryKind {
		return nil
	}
	if home := p.HomeOf(q.Key.bytes()); home != task {
		return fmt.Errorf("this key belongs to task %d, not to task %d", home, task)
	}
	return nil
}

// Answer reads from a task's processor.
func (q Query) Answer(p *core.Processor, task int32) Answer {
	a := Answer{Task: &task}
	if q.Limit = min(cmp.Or(q.Limit, maxPage), maxPage); len(q.Reasons) == 0 {
		q.Reasons = []Reason{""}
	}
	switch q.Kind {
	case StoryKind:
		a.Story = new(storyOf(p.Story(q.Key.bytes()), task, true))
	case WaitersKind:
		q.listWaiters(p, &a)
	case LettersKind:
		q.listLetters(p, &a)
	}
	return a
}

func (q Query) listWaiters(p *core.Processor, a *Answer) {
	var after *core.Waiter
	if q.After != nil {
		after = &core.Waiter{Key: q.After.key.bytes(), Since: time.UnixMilli(q.After.number)}
	}
	var oldest []core.Waiter
	for wait := core.Gap; wait <= core.Clock; wait++ {
		if slices.ContainsFunc(q.Reasons, func(r Reason) bool { return r == "" || cmp.Or(r.Wait(), core.Parked) == wait }) {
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
		story := storyOf(p.Outline(waiter.Key), *a.Task, false)
		if slices.ContainsFunc(q.Reasons, story.waitsFor) {
			a.Waiters = append(a.Waiters, story)
		}
	}
}

func (s *Story) waitsFor(r Reason) bool {
	return r == "" || r.Wait() == s.Wait || r.OfLetter() && slices.ContainsFunc(s.Letters, r.takes)
}

func (q Query) listLetters(p *core.Processor, a *Answer) {
	const chunk = 16 // letters can be megabytes each
	var after *core.Letter
	if from := q.After; from != nil || q.Key != nil {
		from = cmp.Or(from, &Cursor{key: q.Key})
		after = &core.Letter{Key: from.key.bytes(), ID: core.LetterID{Serial: from.number}}
	}
	for seen, size := 0, 0; seen < q.Limit && size < maxPageBytes; {
		page := p.Letters(after, min(chunk, q.Limit-seen))
		if len(page) == 0 {
			return
		}
		for _, stored := range page {
			if q.Key != nil && (stored.Key == nil || Key(stored.Key) != *q.Key) {
				return
			}
			l := letterOf(stored, q.Values)
			if slices.ContainsFunc(q.Reasons, func(r Reason) bool { return r.takes(l) }) {
				a.Letters = append(a.Letters, l)
			}
			seen, size, after = seen+1, size+len(stored.Record.Value), &stored
		}
	}
	a.Next = &Cursor{after.ID.Serial, keyOf(after.Key)}
}
