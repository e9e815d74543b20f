package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/state/scratch"
)

// LetterOptions say what a list of dead letters holds.
type LetterOptions struct {
	Paging
	// Closed adds the letters that were retried or skipped, from the dead-letter topic.
	Closed, Values bool
}

// LetterCount ends a list of dead letters. Total counts those that the filter picks, from the page's start on.
type LetterCount struct {
	Total int64 `json:"total"`
	// Next is nil on the last page.
	Next *Cursor `json:"next,omitempty"`
}

// OldestLetters calls each for a page of the dead letters that f picks, oldest first.
func (s *Stage) OldestLetters(ctx context.Context, f Filter, o LetterOptions, each func(Letter) error) (count LetterCount, err error) {
	if err := o.After.check(oldestList); err != nil {
		return count, err
	}
	err = s.withSurvey(ctx, func(v *survey) error {
		store, err := v.scratch()
		if err == nil {
			f, err = v.asStored(ctx, f)
		}
		if err != nil {
			return err
		}
		sorter := letterSorter{survey: v, LetterOptions: o, filter: f, sorted: store.NewTable(), open: store.NewTable()}
		if err := sorter.collect(ctx); err != nil {
			return err
		}
		count, err = sorter.give(ctx, each)
		return err
	})
	return count, err
}

// letterSorter collects dead letters in a temporary table, by age.
type letterSorter struct {
	*survey
	LetterOptions
	filter       Filter
	sorted, open *scratch.Table
	total        int64
	// oldest holds the places of the oldest letters so far, if the page is short.
	oldest []Cursor
}

func (s *letterSorter) short() bool { return s.Limit > 0 && s.Limit <= maxPage }

func (s *letterSorter) collect(ctx context.Context) error {
	began, q := time.Now(), Query{Kind: lettersKind, Filter: s.filter, Values: s.Values}
	if q.Oldest = s.short() && !s.Closed; q.Oldest {
		q.Limit, q.OldestAfter = s.Limit, s.After
	}
	tasks, err := s.tasksFor(ctx, q)
	if err != nil {
		return err
	}
	var counted int64
	err = s.ask(ctx, tasks, &q, func(a Answer) {
		counted += a.Matched
		for _, l := range a.Letters {
			if s.add(l); s.Closed {
				s.open.Set(identityOf(l), []byte{})
			}
		}
		if q.Oldest && len(s.oldest) == s.Limit { // From now on, the tasks only count what is younger than a full page.
			q.OldestBefore = new(s.oldest[s.Limit-1])
		}
	})
	if q.Oldest {
		s.total = counted
	}
	if err == nil && s.Closed {
		err = s.collectClosed(ctx, began)
	}
	return err
}

// collectClosed leaves out what was written after the open letters were listed, which would wrongly look closed.
func (s *letterSorter) collectClosed(ctx context.Context, listed time.Time) error {
	return kafka.ReadCommitted(ctx, s.plan.Cluster, []string{s.stage.Rules.DeadLetter.Topic}, false, func(r *kgo.Record) error {
		if published, ours := s.published(r); ours && s.filter.matches(&published) && published.Written.Before(listed) {
			if l := letterOf(published, s.Values); s.open.Get(identityOf(l)) == nil {
				l.Open = false
				s.add(l)
			}
		}
		return s.store.Err()
	})
}

// identityOf adds the origin to the id, because ids are used again after a changelog is lost.
func identityOf(l Letter) []byte { return fmt.Append(appendID(nil, l.ID), l.Record.Origin) }

func (s *letterSorter) add(l Letter) {
	at := oldestCursor(l.Written, l.ID)
	if !s.After.precedes(at) {
		return
	}
	if s.total++; s.short() {
		place, _ := slices.BinarySearch(s.oldest, at)
		if place == s.Limit {
			return
		}
		s.oldest = slices.Insert(s.oldest, place, at)[:min(len(s.oldest)+1, s.Limit)]
	}
	encoded, _ := json.Marshal(l) // No field has a type that can fail to encode.
	s.sorted.Set([]byte(at), encoded)
}

func (s *letterSorter) give(ctx context.Context, each func(Letter) error) (count LetterCount, err error) {
	var given int64
	var last Cursor
	s.sorted.Scan(nil, nil, func(at, encoded []byte) bool {
		var l Letter
		if err = cmp.Or(json.Unmarshal(encoded, &l), ctx.Err()); err == nil {
			err = each(l)
		}
		given, last = given+1, Cursor(at)
		return err == nil && given != int64(s.Limit)
	})
	if count.Total = s.total; given < s.total {
		count.Next = &last
	}
	return count, cmp.Or(err, s.store.Err())
}

// published reads a record of the dead-letter topic, which other stages may share.
func (s *Stage) published(r *kgo.Record) (l core.Letter, ours bool) {
	var viewed record.Record
	kafka.View(&viewed, r)
	about, ok := stored.ReadLetterHeaders(viewed.Headers)
	l = core.Letter{
		ID: about.ID, Reason: about.Reason, Error: about.Problem, Attempts: about.Attempts,
		Written: r.Timestamp.UTC(), Record: core.Held{Origin: about.Origin, Value: r.Value},
	}
	if about.Key != "" {
		l.Key = []byte(about.Key)
	}
	return l, ok && about.Stage == s.Name()
}
