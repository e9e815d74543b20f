package operate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/core"
)

// Filter picks dead letters. Its zero value picks all.
type Filter struct {
	Key          *Key
	ID           *core.LetterID
	Reason       Reason    // a letter's, or parked for those that park their keys
	Error        string    // a part of the error
	Since, Until time.Time // of writing; Until is excluded
}

func (f Filter) takes(l Letter) bool {
	return (f.Key == nil || l.Key != nil && *l.Key == *f.Key) && (f.ID == nil || l.ID == *f.ID) &&
		f.Reason.takes(l) && strings.Contains(l.Error, f.Error) &&
		!l.Written.Before(f.Since) && (f.Until.IsZero() || l.Written.Before(f.Until))
}

// LetterList is the oldest of the dead letters that a filter picks.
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

func compareIDs(a, b core.LetterID) int {
	return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Serial, b.Serial))
}

// sighting tells a letter from one that had its id before the changelog was lost.
type sighting struct {
	id     core.LetterID
	origin core.Origin
}

// Letters lists up to limit open dead letters, or all if limit is zero. withClosed adds the others, from
// the dead-letter topic.
func (s *Stage) Letters(ctx context.Context, f Filter, withClosed bool, limit int) (LetterList, error) {
	list := LetterList{Stage: s.Name(), Letters: []Letter{}, limit: limit}
	v, err := s.survey(ctx)
	if err != nil {
		return list, err
	}
	began, open := time.Now(), map[sighting]bool{}
	err = v.eachOpen(ctx, f, true, func(l Letter) {
		if list.add(l); withClosed {
			open[sighting{l.ID, l.Record.Origin}] = true
		}
	})
	if err == nil && withClosed {
		err = kafka.ReadCommitted(ctx, s.plan.Cluster, []string{s.stage.Rules.DeadLetter.Topic}, false, func(r *kgo.Record) error {
			// One written since the open ones were listed would pass for closed.
			if l, ours := s.published(r); ours && f.takes(l) && !open[sighting{l.ID, l.Record.Origin}] && l.Written.Before(began) {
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
	q := Query{Kind: LettersKind, Key: f.Key, Reasons: []Reason{f.Reason}, Values: withValues}
	tasks, err := v.tasksFor(ctx, q)
	if err != nil {
		return err
	}
	tasks = slices.DeleteFunc(tasks, func(task int32) bool { return f.ID != nil && f.ID.Task != task })
	return v.ask(ctx, tasks, q, func(a Answer) bool {
		for _, l := range a.Letters {
			if f.takes(l) {
				each(l)
			}
		}
		return true
	})
}

// published reads a record of the dead-letter topic, which other stages may share.
func (s *Stage) published(r *kgo.Record) (l Letter, ours bool) {
	about := map[string]string{}
	for _, h := range r.Headers { // the letter's own come last
		if name, cut := strings.CutPrefix(h.Key, "eosproc."); cut {
			about[name] = string(h.Value)
		}
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(about[name], 10, 64)
		return n
	}
	origin := core.Origin{Topic: about["topic"], Partition: int32(number("partition")), Offset: number("offset")}
	l = Letter{
		Reason: core.Reason(about["reason"]), Error: about["error"], Attempts: number("attempts"),
		Written: r.Timestamp.UTC(), Record: recordOf(core.Held{Origin: origin, Value: r.Value}, true),
	}
	if key := about["key"]; key != "" {
		l.Key = new(Key(key))
	}
	return l, l.ID.UnmarshalText([]byte(about["id"])) == nil && about["stage"] == s.Name()
}
