package operate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

// Filter picks dead letters, or the keys that wait. Its zero value picks all.
type Filter struct {
	Key *Key
	ID  *stored.LetterID
	// Reason is a dead letter's reason, or a kind of wait. Of dead letters, "parked" picks those that park their keys.
	Reason Reason
	// Error is text that the dead letter's error must contain.
	Error string
	// Since and Until bound when the dead letter was written. Until itself is excluded.
	Since, Until time.Time
}

// PicksLetters reports whether f can only mean dead letters, and not the present waits of keys.
func (f Filter) PicksLetters() bool { return f.ID != nil || f.Reason.ofLetter() }

func (f Filter) matches(l Letter) bool {
	return (f.Key == nil || l.Key != nil && *l.Key == *f.Key) && (f.ID == nil || l.ID == *f.ID) &&
		f.Reason.matches(l) && strings.Contains(l.Error, f.Error) &&
		!l.Written.Before(f.Since) && (f.Until.IsZero() || l.Written.Before(f.Until))
}

// LetterList holds the oldest of the dead letters that a filter picks. Total counts all of them.
type LetterList struct {
	Stage   string   `json:"stage"`
	Letters []Letter `json:"letters"`
	Total   int      `json:"total"`

	limit int
}

func (list *LetterList) add(l Letter) {
	list.Letters, list.Total = append(list.Letters, l), list.Total+1
	if list.limit > 0 && len(list.Letters) > 2*list.limit {
		list.trim()
	}
}

func (list *LetterList) trim() {
	slices.SortFunc(list.Letters, func(a, b Letter) int { return cmp.Or(a.Written.Compare(b.Written), compareIDs(a.ID, b.ID)) })
	if list.limit > 0 && len(list.Letters) > list.limit {
		list.Letters = list.Letters[:list.limit]
	}
}

func compareIDs(a, b stored.LetterID) int {
	return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Serial, b.Serial))
}

// letterAndOrigin identifies a dead letter. The id alone would not, because ids are used again after a changelog is lost.
type letterAndOrigin struct {
	id     stored.LetterID
	origin stored.Origin
}

// Letters lists up to limit open dead letters, or all if limit is zero. withClosed adds the others, from
// the dead-letter topic.
func (s *Stage) Letters(ctx context.Context, f Filter, withClosed bool, limit int) (LetterList, error) {
	list := LetterList{Stage: s.Name(), Letters: []Letter{}, limit: limit}
	v, err := s.survey(ctx)
	if err != nil {
		return list, err
	}
	began, open := time.Now(), map[letterAndOrigin]bool{}
	err = v.eachOpen(ctx, f, true, func(l Letter) {
		if list.add(l); withClosed {
			open[letterAndOrigin{l.ID, l.Record.Origin}] = true
		}
	})
	if err == nil && withClosed {
		err = kafka.ReadCommitted(ctx, s.plan.Cluster, []string{s.stage.Rules.DeadLetter.Topic}, false, func(r *kgo.Record) error {
			// A dead letter that was written after the open ones were listed would wrongly look closed.
			if l, ours := s.published(r); ours && f.matches(l) && !open[letterAndOrigin{l.ID, l.Record.Origin}] && l.Written.Before(began) {
				list.add(l)
			}
			return nil
		})
	}
	list.trim()
	return list, err
}

func (v *survey) eachOpen(ctx context.Context, f Filter, withValues bool, each func(Letter)) error {
	f, err := v.asStored(ctx, f)
	if err != nil {
		return err
	}
	q := Query{Kind: lettersKind, Key: f.Key, Reasons: []Reason{f.Reason}, Values: withValues}
	tasks, err := v.tasksFor(ctx, q)
	if err != nil {
		return err
	}
	tasks = slices.DeleteFunc(tasks, func(task int32) bool { return f.ID != nil && f.ID.Task != task })
	return v.ask(ctx, tasks, q, func(a Answer) bool {
		for _, l := range a.Letters {
			if f.matches(l) {
				each(l)
			}
		}
		return true
	})
}

// published reads a record of the dead-letter topic, which other stages may share.
func (s *Stage) published(r *kgo.Record) (l Letter, ours bool) {
	var viewed record.Record
	kafka.View(&viewed, r)
	about, ok := stored.ReadLetterHeaders(viewed.Headers)
	l = Letter{
		ID: about.ID, Reason: about.Reason, Error: about.Problem, Attempts: about.Attempts,
		Written: r.Timestamp.UTC(), Record: recordOf(core.Held{Origin: about.Origin, Value: r.Value}, true),
	}
	if about.Key != "" {
		l.Key = new(Key(about.Key))
	}
	return l, ok && about.Stage == s.Name()
}
