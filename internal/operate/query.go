package operate

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/txn"
)

// Reason is a kind of wait, or the reason for a dead letter. The empty Reason matches all.
type Reason string

// Reasons lists them: first the waits, then the dead letters'.
var Reasons = []Reason{
	"gap", "retry", "parked", "busy",
	Reason(processor.Rejected), Reason(processor.Exhausted), Reason(processor.TooLarge),
	Reason(processor.Conflict), Reason(processor.Unreadable), Reason(processor.Late),
}

// ParseReason checks a reason's name.
func ParseReason(name string) (Reason, error) {
	if name != "" && !slices.Contains(Reasons, Reason(name)) {
		return "", fmt.Errorf("%q is not a reason; use one of %s", name, strings.Trim(fmt.Sprint(Reasons), "[]"))
	}
	return Reason(name), nil
}

// Wait returns the wait that r names, or NotWaiting.
func (r Reason) Wait() (wait processor.Wait) {
	if wait.UnmarshalText([]byte(r)) != nil {
		return processor.NotWaiting
	}
	return wait
}

// OfLetter reports that r is a dead letter's reason.
func (r Reason) OfLetter() bool { return r != "" && r.Wait() == processor.NotWaiting }

func (r Reason) takes(l Letter) bool {
	return r == "" || r == Reason(l.Reason) || r.Wait() == processor.Parked && l.Parks
}

// Cursor is the place after a page: a time or a serial number, and a key.
type Cursor struct {
	number int64
	key    *Key
}

// MarshalText writes the cursor with no character that a shell or a URL minds.
func (c Cursor) MarshalText() ([]byte, error) {
	text := strconv.AppendInt(nil, c.number, 10)
	if c.key != nil {
		text = base64.RawURLEncoding.AppendEncode(append(text, '.'), c.key.bytes())
	}
	return text, nil
}

// UnmarshalText reads what MarshalText wrote.
func (c *Cursor) UnmarshalText(text []byte) error {
	digits, encoded, hasKey := strings.Cut(string(text), ".")
	number, numberErr := strconv.ParseInt(digits, 10, 64)
	key, keyErr := base64.RawURLEncoding.DecodeString(encoded)
	if numberErr != nil || keyErr != nil {
		return fmt.Errorf("%q is not a cursor; copy it from the end of the page before", text)
	}
	if *c = (Cursor{number: number}); hasKey {
		c.key = new(Key(key))
	}
	return nil
}

func (c Cursor) String() string {
	text, _ := c.MarshalText()
	return string(text)
}

// Kind is what a Query asks for. It ends the query's URL path.
type Kind string

// The kinds of query.
const (
	WaitersKind Kind = "waiters" // outlines of the keys that wait, oldest first
	StoryKind   Kind = "story"   // one key's story
	LettersKind Kind = "letters" // open dead letters, by key
)

const (
	// maxPage and maxPageBytes bound what one answer looks at, since its task waits meanwhile.
	maxPage      = 1000
	maxPageBytes = 8 << 20
)

// Query is a question for one task. A filter can leave a page short or empty that is not the last.
type Query struct {
	Kind    Kind
	Key     *Key     // for a story; or to list only this key's letters
	Reasons []Reason // any of them
	Values  bool     // show the letters' values
	After   *Cursor
	Limit   int
}

// Answer is the reply to a Query, or an instance's list of its tasks.
type Answer struct {
	Member string `json:"member"` // the instance's id in the stage's group
	Stage  string `json:"stage"`
	Task   *int32 `json:"task,omitempty"`

	Tasks   []txn.TaskStatus `json:"tasks,omitempty"`
	Waiters []Story          `json:"waiters,omitempty"`
	Story   *Story           `json:"story,omitempty"`
	Letters []Letter         `json:"letters,omitempty"`
	Next    *Cursor          `json:"next,omitempty"`
}

func (q Query) encode() string {
	params := url.Values{"limit": {strconv.Itoa(q.Limit)}, "values": {strconv.FormatBool(q.Values)}}
	for _, reason := range q.Reasons {
		params.Add("reason", string(reason))
	}
	if q.Key != nil {
		params.Set("key", q.Key.String())
	}
	if q.After != nil {
		params.Set("after", q.After.String())
	}
	return string(q.Kind) + "?" + params.Encode()
}

// ParseQuery reads a query from its URL.
func ParseQuery(kind string, params url.Values) (q Query, err error) {
	q = Query{Kind: Kind(kind), Values: params.Get("values") == "true"}
	if q.Limit, err = strconv.Atoi(cmp.Or(params.Get("limit"), "0")); err != nil || q.Limit < 0 {
		return q, fmt.Errorf("limit must be a number up to %d", maxPage)
	}
	for _, name := range params["reason"] {
		reason, bad := ParseReason(name)
		q.Reasons, err = append(q.Reasons, reason), cmp.Or(err, bad)
	}
	if params.Has("key") {
		q.Key = new(Key)
		err = cmp.Or(err, q.Key.UnmarshalText([]byte(params.Get("key"))))
	}
	if params.Has("after") {
		q.After = new(Cursor)
		err = cmp.Or(err, q.After.UnmarshalText([]byte(params.Get("after"))))
	}
	switch {
	case q.Kind != WaitersKind && q.Kind != StoryKind && q.Kind != LettersKind:
		return q, errors.New("ask for waiters, story or letters")
	case q.Kind == StoryKind && q.Key == nil:
		return q, errors.New("a story needs the parameter key")
	}
	return q, err
}

// selection is the part of a changelog that q needs.
func (q Query) selection() processor.Selection {
	switch {
	case q.Key != nil && q.Kind != WaitersKind:
		return processor.SelectKey(q.Key.bytes())
	case q.Values:
		return processor.SelectLetters
	}
	return processor.SelectWaiting
}

// Answer reads from a task's processor.
func (q Query) Answer(p *processor.Processor, task int32) Answer {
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

func (q Query) listWaiters(p *processor.Processor, a *Answer) {
	var after *processor.Waiter
	if q.After != nil {
		after = &processor.Waiter{Key: q.After.key.bytes(), Since: time.UnixMilli(q.After.number)}
	}
	var oldest []processor.Waiter
	for wait := processor.Gap; wait <= processor.Busy; wait++ {
		if slices.ContainsFunc(q.Reasons, func(r Reason) bool { return r == "" || cmp.Or(r.Wait(), processor.Parked) == wait }) {
			oldest = append(oldest, p.Waiters(wait, after, q.Limit+1)...)
		}
	}
	slices.SortFunc(oldest, func(a, b processor.Waiter) int { return cmp.Or(a.Since.Compare(b.Since), bytes.Compare(a.Key, b.Key)) })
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

func (q Query) listLetters(p *processor.Processor, a *Answer) {
	const chunk = 16 // letters can be megabytes each
	var after *processor.Letter
	if from := q.After; from != nil || q.Key != nil {
		from = cmp.Or(from, &Cursor{key: q.Key})
		after = &processor.Letter{Key: from.key.bytes(), ID: processor.LetterID{Serial: from.number}}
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
