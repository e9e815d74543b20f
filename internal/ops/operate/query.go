package operate

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn"
)

// Cursor says where the next page starts. It holds the last key, with the start of its wait or its dead letter's serial.
type Cursor struct {
	number int64
	key    *Key
}

// MarshalText writes the cursor with no character that a shell or a URL would need escaped.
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
		return fmt.Errorf("%q is not a cursor; copy the one that ends the previous page", text)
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

// Answer is the reply to a Query, or an instance's list of its tasks, or its pass (see access.Guard.Pass).
type Answer struct {
	// Member is the instance's id in the stage's consumer group.
	Member string `json:"member"`
	Stage  string `json:"stage"`
	Task   *int32 `json:"task,omitempty"`

	Tasks   []txn.TaskStatus `json:"tasks,omitempty"`
	Waiters []KeyStatus      `json:"waiters,omitempty"`
	Key     *KeyStatus       `json:"story,omitempty"`
	Letters []Letter         `json:"letters,omitempty"`
	Next    *Cursor          `json:"next,omitempty"`
	Pass    string           `json:"pass,omitempty"`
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
