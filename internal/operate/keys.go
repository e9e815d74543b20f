package operate

import (
	"cmp"
	"context"
	"slices"
)

// KeyPage is some of the keys that wait, oldest first, as outlines.
type KeyPage struct {
	Stage string  `json:"stage"`
	Keys  []Story `json:"keys"`
	Next  *Cursor `json:"next,omitempty"` // nil on the last page
}

// Keys lists up to limit waiting keys of all tasks, after the cursor if there is one. Zero lists all.
func (s *Stage) Keys(ctx context.Context, reason Reason, after *Cursor, limit int) (KeyPage, error) {
	page := KeyPage{Stage: s.Name(), Keys: []Story{}}
	v, err := s.survey(ctx)
	if err != nil {
		return page, err
	}
	q := Query{Kind: WaitersKind, Reasons: []Reason{reason}, After: after}
	if limit > 0 && !reason.OfLetter() { // with a filter, a short page would only mean more of them
		q.Limit = limit + 1
	}
	found := map[int32]int{}
	err = v.askAll(ctx, q, func(a Answer) bool {
		page.Keys = append(page.Keys, a.Waiters...)
		found[*a.Task] += len(a.Waiters)
		return limit == 0 || found[*a.Task] <= limit
	})
	slices.SortFunc(page.Keys, func(a, b Story) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key)) })
	if limit > 0 && len(page.Keys) > limit {
		last := page.Keys[limit-1]
		page.Keys, page.Next = page.Keys[:limit], &Cursor{last.Since.UnixMilli(), &last.Key}
	}
	return page, err
}

// Key tells one key's whole story. Audits has what operators did about it.
func (s *Stage) Key(ctx context.Context, key Key) (Story, error) {
	v, err := s.survey(ctx)
	if err != nil {
		return Story{}, err
	}
	return v.story(ctx, key)
}

func (v *survey) story(ctx context.Context, key Key) (story Story, err error) {
	err = v.askAll(ctx, Query{Kind: StoryKind, Key: &key}, func(a Answer) bool {
		story = *a.Story
		return false
	})
	return story, err
}
