package operate

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
)

// queryKind is what a Query asks for. It is the last part of the query's URL path.
type queryKind string

const (
	// waitersKind asks for outlines of the waiting keys, longest wait first.
	waitersKind queryKind = "waiters"
	// keyKind asks for one key's whole status. With After, its records are the held ones that follow.
	keyKind queryKind = "story"
	// lettersKind asks for open dead letters, sorted by key.
	lettersKind queryKind = "letters"
)

// Query is a question for one task. A filter can leave a page short, or even empty, although more pages follow.
type Query struct {
	Kind queryKind
	Filter
	// Values adds the values of the dead letters. That of a letter that is picked by its ID is never clipped.
	Values bool
	After  *Cursor
	// Limit and Bytes bound the page, below the bounds that hold for every answer.
	Limit, Bytes int

	// Oldest makes a page of dead letters hold the Limit oldest of all that it looks at, and not the first. They must
	// come after OldestAfter and before OldestBefore, which are cursors of the list by age.
	Oldest                    bool
	OldestAfter, OldestBefore *Cursor
}

// parameter is one field of a Query as text. It is left out of the URL if get returns false.
type parameter struct {
	get func() (string, bool)
	set func(string) error
}

func (q *Query) parameters() map[string]parameter {
	return map[string]parameter{
		"key": optional(&q.Key), "id": optional(&q.ID), "after": optional(&q.After),
		"oldest_after": optional(&q.OldestAfter), "oldest_before": optional(&q.OldestBefore),
		"search": plain(&q.Search, Key.String, func(text string) (Key, error) { return ParseSearch(text), nil }),
		"reason": plain(&q.Reason, func(r Reason) string { return string(r) }, ParseReason),
		"error":  plain(&q.Error, func(text string) string { return text }, func(text string) (string, error) { return text, nil }),
		"since":  plain(&q.Since, formatTime, parseTime), "until": plain(&q.Until, formatTime, parseTime),
		"limit": plain(&q.Limit, strconv.Itoa, parseCount), "bytes": plain(&q.Bytes, strconv.Itoa, parseCount),
		"stuck": flag(&q.Stuck), "values": flag(&q.Values), "oldest": flag(&q.Oldest),
	}
}

func plain[T comparable](field *T, format func(T) string, parse func(string) (T, error)) parameter {
	return parameter{
		get: func() (string, bool) { return format(*field), *field != *new(T) },
		set: func(text string) (err error) { *field, err = parse(text); return err },
	}
}

func optional[T fmt.Stringer, P interface {
	*T
	encoding.TextUnmarshaler
}](field *P) parameter {
	return parameter{
		get: func() (string, bool) { return (*cmp.Or(*field, new(T))).String(), *field != nil },
		set: func(text string) error { *field = new(T); return (*field).UnmarshalText([]byte(text)) },
	}
}

func flag(field *bool) parameter { return plain(field, strconv.FormatBool, strconv.ParseBool) }

func formatTime(t time.Time) string            { return t.UTC().Format(time.RFC3339Nano) }
func parseTime(text string) (time.Time, error) { return time.Parse(time.RFC3339Nano, text) }

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("it must be a whole number, and not negative")
	}
	return int(n), nil
}

func (q Query) encode() string {
	params := url.Values{}
	for name, p := range q.parameters() {
		if text, given := p.get(); given {
			params.Set(name, text)
		}
	}
	return string(q.Kind) + "?" + params.Encode()
}

// ParseQuery reads a query from its URL.
func ParseQuery(kind string, params url.Values) (Query, error) {
	q := Query{Kind: queryKind(kind)}
	for name, p := range q.parameters() {
		if !params.Has(name) {
			continue
		}
		if err := p.set(params.Get(name)); err != nil {
			return q, fmt.Errorf("the parameter %s cannot be read: %w", name, err)
		}
	}
	return q, q.check()
}

func (q Query) check() error {
	list, known := map[queryKind]byte{waitersKind: waiterList, keyKind: heldList, lettersKind: letterList}[q.Kind]
	switch {
	case !known:
		return errors.New("the path must end in waiters, story or letters")
	case q.Kind == keyKind && q.Key == nil:
		return errors.New("the parameter key is missing; it names the key to report on")
	}
	return cmp.Or(q.After.check(list), q.OldestAfter.check(oldestList))
}

// selection is the part of a changelog that q needs, and a name for it.
func (q Query) selection() (stored.Selection, string) {
	switch {
	case q.Key != nil && q.Kind != waitersKind:
		return stored.SelectKey(q.Key.bytes()), "key " + string(*q.Key)
	case q.Values:
		return stored.SelectLetters, "letters"
	case q.Kind == lettersKind:
		return stored.SelectLetterOutlines, "letter outlines"
	}
	return stored.SelectWaiting, "waiting"
}
