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

	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn"
)

// Cursor says where the next page starts. It holds the last key, with the start of its wait or its dead letter's serial.
type Cursor struct {
	number int64
	key    *Key
}

// String writes the cursor with no character that a shell or a URL would need escaped.
func (c Cursor) String() string {
	text := strconv.FormatInt(c.number, 10)
	if c.key != nil {
		text += "." + base64.RawURLEncoding.EncodeToString(c.key.bytes())
	}
	return text
}

// MarshalText writes what String does.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (c *Cursor) UnmarshalText(text []byte) error {
	digits, encoded, hasKey := strings.Cut(string(text), ".")
	number, numberErr := strconv.ParseInt(digits, 10, 64)
	key, keyErr := base64.RawURLEncoding.DecodeString(encoded)
	if numberErr != nil || keyErr != nil {
		return fmt.Errorf("%q is not a cursor; copy the one that ends the previous page", text)
	}
	if *c = (Cursor{number: number}); hasKey {
		c.key = new(Key(key))
	}
	return nil
}

// queryKind is what a Query asks for. It is the last part of the query's URL path.
type queryKind string

const (
	// waitersKind asks for outlines of the waiting keys, longest wait first.
	waitersKind queryKind = "waiters"
	// keyKind asks for one key's whole status.
	keyKind queryKind = "story"
	// lettersKind asks for open dead letters, sorted by key.
	lettersKind queryKind = "letters"
)

const (
	// maxPage and maxPageBytes bound what one answer looks at, because its task processes no records meanwhile.
	maxPage      = 1000
	maxPageBytes = 8 << 20
)

// Query is a question for one task. A filter can leave a page short, or even empty, although more pages follow.
type Query struct {
	Kind queryKind
	// Key is the key whose status is wanted, or the only key whose dead letters are.
	Key *Key
	// Reasons picks the keys or dead letters that have any of these reasons.
	Reasons []Reason
	// Values adds the values of the dead letters.
	Values bool
	After  *Cursor
	Limit  int
}

// Answer is the reply to a Query, or an instance's list of its tasks and troubles, or its pass (see access.Guard.Pass).
type Answer struct {
	// Member is the instance's id in the stage's consumer group.
	Member string `json:"member"`
	Stage  string `json:"stage"`
	Task   *int32 `json:"task,omitempty"`

	Tasks    []txn.TaskStatus  `json:"tasks,omitempty"`
	Troubles []trouble.Trouble `json:"troubles,omitempty"`
	Waiters  []KeyStatus       `json:"waiters,omitempty"`
	Key      *KeyStatus        `json:"story,omitempty"`
	Letters  []Letter          `json:"letters,omitempty"`
	Next     *Cursor           `json:"next,omitempty"`
	Pass     string            `json:"pass,omitempty"`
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
	q = Query{Kind: queryKind(kind), Values: params.Get("values") == "true"}
	if q.Limit, err = strconv.Atoi(cmp.Or(params.Get("limit"), "0")); err != nil || q.Limit < 0 {
		return q, fmt.Errorf("the parameter limit must be a whole number from 0 to %d", maxPage)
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
	case q.Kind != waitersKind && q.Kind != keyKind && q.Kind != lettersKind:
		return q, errors.New("the path must end in waiters, story or letters")
	case q.Kind == keyKind && q.Key == nil:
		return q, errors.New("the parameter key is missing; it names the key to report on")
	}
	return q, err
}

// selection is the part of a changelog that q needs.
func (q Query) selection() stored.Selection {
	switch {
	case q.Key != nil && q.Kind != waitersKind:
		return stored.SelectKey(q.Key.bytes())
	case q.Values:
		return stored.SelectLetters
	}
	return stored.SelectWaiting
}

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
