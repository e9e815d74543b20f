package operate

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/processor/route"
)

// KeyPage is some of the keys that wait, longest wait first, as outlines.
type KeyPage struct {
	Stage string      `json:"stage"`
	Keys  []KeyStatus `json:"keys"`
	// Next is nil on the last page.
	Next *Cursor `json:"next,omitempty"`
}

// Keys lists up to limit waiting keys of all tasks, after the cursor if there is one. A limit of zero lists all.
func (s *Stage) Keys(ctx context.Context, reason Reason, after *Cursor, limit int) (KeyPage, error) {
	page := KeyPage{Stage: s.Name(), Keys: []KeyStatus{}}
	v, err := s.survey(ctx)
	if err != nil {
		return page, err
	}
	q := Query{Kind: waitersKind, Reasons: []Reason{reason}, After: after}
	if limit > 0 && !reason.ofLetter() { // With a filter, short pages would only mean more requests.
		q.Limit = limit + 1
	}
	found := map[int32]int{}
	err = v.askAll(ctx, q, func(a Answer) bool {
		page.Keys = append(page.Keys, a.Waiters...)
		found[*a.Task] += len(a.Waiters)
		return limit == 0 || found[*a.Task] <= limit
	})
	slices.SortFunc(page.Keys, func(a, b KeyStatus) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key)) })
	if limit > 0 && len(page.Keys) > limit {
		last := page.Keys[limit-1]
		page.Keys, page.Next = page.Keys[:limit], &Cursor{last.Since.UnixMilli(), &last.Key}
	}
	return page, err
}

// KeyReport is all that is known about one key, with what operators did to it and what they can do next.
type KeyReport struct {
	Stage string `json:"stage"`
	KeyStatus
	Audits []Audit  `json:"audits"`
	Next   []Advice `json:"next"`
}

// Key reports on one key. A key that is a JSON number, list or object is found however it is spelled.
func (s *Stage) Key(ctx context.Context, key Key, cli Invocation) (KeyReport, error) {
	r := KeyReport{Stage: s.Name()}
	var reading errgroup.Group
	reading.Go(func() (err error) { r.Audits, err = s.audits(ctx, key); return err })
	v, err := s.survey(ctx)
	if err == nil {
		r.KeyStatus, err = v.keyInAnySpelling(ctx, key)
	}
	if err = cmp.Or(err, reading.Wait()); err == nil && r.Key != key { // The audit records have the stored spelling.
		r.Audits, err = s.audits(ctx, r.Key)
	}
	r.Next = r.advise(cli)
	return r, err
}

func (v *survey) keyInAnySpelling(ctx context.Context, key Key) (KeyStatus, error) {
	status, err := v.keyStatus(ctx, key)
	if err != nil || status.Known {
		return status, err
	}
	respelled, err := v.respell(ctx, key)
	if err != nil || respelled == key {
		return status, err
	}
	if other, err := v.keyStatus(ctx, respelled); err != nil || other.Known {
		return other, err
	}
	return status, nil
}

// asStored returns f with its key in the spelling that is stored. It asks a task only if the key has another spelling.
func (v *survey) asStored(ctx context.Context, f Filter) (Filter, error) {
	if f.Key == nil {
		return f, nil
	}
	if other, err := v.respell(ctx, *f.Key); err != nil || other == *f.Key {
		return f, err
	}
	status, err := v.keyInAnySpelling(ctx, *f.Key)
	f.Key = &status.Key
	return f, err
}

// respell returns the key that a record would get if key is JSON, and not text that looks like it.
func (v *survey) respell(ctx context.Context, key Key) (Key, error) {
	program := v.stage.Rules.Key
	if program == nil {
		return key, nil
	}
	name := program.Respell([]byte(key))
	err := offline.WithSpellings(ctx, v.stage, v.agreed, func(spellings *route.Spellings) error {
		if spellings != nil {
			name = spellings.Keys(name, false)[0]
		}
		return nil
	})
	return Key(name), err
}

func (v *survey) keyStatus(ctx context.Context, key Key) (status KeyStatus, err error) {
	err = v.askAll(ctx, Query{Kind: keyKind, Key: &key}, func(a Answer) bool {
		status = *a.Key
		return false
	})
	return status, err
}
