package operate

import (
	"cmp"
	"context"
	"fmt"
)

// LetterPage is some of the open dead letters, without their values. Each key's are together, oldest first.
type LetterPage struct {
	Letters []Letter `json:"letters"`
	Reach
}

// FindLetters lists a page of the open dead letters that f picks. Unlike OldestLetters, it looks no further than the
// page needs.
func (s *Stage) FindLetters(ctx context.Context, f Filter, p Paging) (page LetterPage, err error) {
	page.Letters = []Letter{}
	err = s.withSurvey(ctx, func(v *survey) (err error) {
		if f, err = v.asStored(ctx, f); err == nil {
			page.Reach, err = v.merge(ctx, Query{Kind: lettersKind, Filter: f}, p, func(r row) error {
				page.Letters = append(page.Letters, *r.letter)
				return nil
			})
		}
		return err
	})
	return page, err
}

// LetterValue returns the whole value of the open dead letter with f's ID.
func (s *Stage) LetterValue(ctx context.Context, f Filter) (value []byte, err error) {
	missing := fmt.Errorf("dead letter %s is not open; `eosproc dlq list` shows those that are", f.ID)
	err = s.withSurvey(ctx, func(v *survey) error {
		return v.eachOpen(ctx, Query{Filter: f, Values: true}, func(l Letter) {
			if value, missing = l.Record.Bytes(), nil; value == nil {
				missing = fmt.Errorf("dead letter %s has no value, as its record is a tombstone or was too large to store", f.ID)
			}
		})
	})
	return value, cmp.Or(err, missing)
}

// eachOpen calls each for the open dead letters that q picks, in no order.
func (v *survey) eachOpen(ctx context.Context, q Query, each func(Letter)) (err error) {
	if q.Filter, err = v.asStored(ctx, q.Filter); err != nil {
		return err
	}
	q.Kind = lettersKind
	return v.askAll(ctx, q, func(a Answer) {
		for _, l := range a.Letters {
			each(l)
		}
	})
}
