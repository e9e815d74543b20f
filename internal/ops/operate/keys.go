package operate

import (
	"cmp"
	"context"
	"slices"

	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/processor/core"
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

// Key tells one key's whole story. A number, list or object is found in any spelling. Audits has what operators did about it.
func (s *Stage) Key(ctx context.Context, key Key) (Story, error) {
	v, err := s.survey(ctx)
	if err != nil {
		return Story{}, err
	}
	return v.storyInAnySpelling(ctx, key)
}

func (v *survey) storyInAnySpelling(ctx context.Context, key Key) (Story, error) {
	story, err := v.story(ctx, key)
	if err != nil || story.Known {
		return story, err
	}
	stored, err := v.respell(ctx, key)
	if err != nil || stored == key {
		return story, err
	}
	if other, err := v.story(ctx, stored); err != nil || other.Known {
		return other, err
	}
	return story, nil
}

// asStored returns f with its key in the spelling that is stored. It asks for a story only if there is a doubt.
func (v *survey) asStored(ctx context.Context, f Filter) (Filter, error) {
	if f.Key == nil {
		return f, nil
	}
	if other, err := v.respell(ctx, *f.Key); err != nil || other == *f.Key {
		return f, err
	}
	story, err := v.storyInAnySpelling(ctx, *f.Key)
	f.Key = &story.Key
	return f, err
}

// respell returns the key that a record would get if key is JSON, and not text that looks like it.
func (v *survey) respell(ctx context.Context, key Key) (Key, error) {
	program := v.stage.Rules.Key
	if program == nil {
		return key, nil
	}
	name := program.Respell([]byte(key))
	err := offline.WithSpellings(ctx, v.stage, v.agreed, func(spellings *core.Spellings) error {
		if spellings != nil {
			name = spellings.Keys(name, false)[0]
		}
		return nil
	})
	return Key(name), err
}

func (v *survey) story(ctx context.Context, key Key) (story Story, err error) {
	err = v.askAll(ctx, Query{Kind: StoryKind, Key: &key}, func(a Answer) bool {
		story = *a.Story
		return false
	})
	return story, err
}
