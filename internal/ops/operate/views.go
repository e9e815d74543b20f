package operate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

// Key is a key's bytes. As text, also in JSON, it has the escapes that commands and the API take.
type Key string

func (k Key) String() string {
	text := printable.Escape([]byte(k))
	// A table would hide a space at either end.
	if rest, cut := strings.CutPrefix(text, " "); cut {
		text = `\x20` + rest
	}
	if rest, cut := strings.CutSuffix(text, " "); cut {
		text = rest + `\x20`
	}
	return text
}

// MarshalText writes the key with escapes.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a key with escapes.
func (k *Key) UnmarshalText(text []byte) error {
	parsed, err := printable.Parse(string(text))
	*k = Key(parsed)
	return err
}

// keyOf returns nil for a missing key, which is not the same as an empty one.
func keyOf(b []byte) *Key {
	if b == nil {
		return nil
	}
	return new(Key(b))
}

func (k *Key) bytes() []byte {
	if k == nil {
		return nil
	}
	return append([]byte{}, *k...)
}

// maxValueBytes is how much of a value is shown in a list.
const maxValueBytes = 64 << 10

// Record is a held or dead-lettered record. Its value is left out if it is null or was not asked for.
type Record struct {
	Origin  stored.Origin `json:"origin"`
	Number  *int64        `json:"number,omitempty"`
	Arrived time.Time     `json:"arrived,omitzero"`
	// The value is in Value if it is UTF-8, and otherwise in ValueBase64.
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
	// Calls have their idempotency keys only if the value was asked for.
	Calls []calls.Call `json:"calls,omitempty"`

	// The start of a clipped value has fields of its own, so that no script sends it back as a correction.
	Clipped     bool    `json:"clipped,omitempty"`
	Start       *string `json:"value_start,omitempty"`
	StartBase64 []byte  `json:"value_start_base64,omitempty"`
}

func recordOf(held core.Held, withValue bool) Record {
	r := Record{Origin: held.Origin, Number: held.Number, Arrived: held.Arrived, Calls: held.Calls}
	if withValue {
		r.show(held.Value, maxValueBytes)
	} else {
		for i := range r.Calls {
			r.Calls[i].IdempotencyKey = ""
		}
	}
	return r
}

// show gives r a value, or the start of one that is longer than limit.
func (r *Record) show(value []byte, limit int) {
	r.Value, r.ValueBase64, r.Start, r.StartBase64, r.Clipped = nil, nil, nil, nil, len(value) > limit
	switch isText := utf8.Valid(value); {
	case value == nil:
	case !r.Clipped && isText:
		r.Value = new(string(value))
	case !r.Clipped:
		r.ValueBase64 = bytes.Clone(value)
	case isText:
		for !utf8.RuneStart(value[limit]) {
			limit--
		}
		r.Start = new(string(value[:limit]))
	default:
		r.StartBase64 = bytes.Clone(value[:limit])
	}
}

// Bytes returns the value as far as it is shown, or nil.
func (r Record) Bytes() []byte {
	switch text := cmp.Or(r.Value, r.Start); {
	case text != nil:
		return []byte(*text)
	case r.Clipped:
		return r.StartBase64
	}
	return r.ValueBase64
}

// Letter is a dead letter. Its Key is nil if the record has none.
type Letter struct {
	ID       stored.LetterID `json:"id"`
	Key      *Key            `json:"key"`
	Open     bool            `json:"open"`
	Parks    bool            `json:"parks"`
	Reason   stored.Reason   `json:"reason"`
	Error    string          `json:"error"`
	Attempts int64           `json:"attempts"`
	Written  time.Time       `json:"written"`
	Record   Record          `json:"record"`
}

func (l Letter) describe() string {
	return fmt.Sprintf("dead letter %s (%s): %s", l.ID, l.Reason, l.Error)
}

func letterOf(l core.Letter, withValue bool) Letter {
	return Letter{
		ID: l.ID, Key: keyOf(l.Key), Open: true, Parks: l.Parks, Reason: l.Reason, Error: l.Error,
		Attempts: l.Attempts, Written: l.Written, Record: recordOf(l.Record, withValue),
	}
}

// KeyStatus is core.KeyStatus in the JSON form that operators get, with keys as text and long values clipped. It is
// a type of its own because instances of different releases exchange it. In a list of keys it is only an outline: it
// has no state and no values, only the first record and gap, and only the first letters that park the key.
type KeyStatus struct {
	Key   Key         `json:"key"`
	Task  int32       `json:"task"`
	Known bool        `json:"known"`
	Wait  stored.Wait `json:"wait"`
	Since time.Time   `json:"since,omitzero"`

	Position string     `json:"position,omitempty"`
	Expected *int64     `json:"expected,omitempty"`
	SkipsAt  time.Time  `json:"skips_at,omitzero"`
	Missing  [][2]int64 `json:"missing,omitempty"`
	Held     int64      `json:"held"`
	Records  []Record   `json:"records,omitempty"`
	// MoreHeld leads to the held records that follow Records. It is nil if there are none.
	MoreHeld *Cursor `json:"more_held,omitempty"`

	Attempts    int64        `json:"attempts,omitempty"`
	NextAttempt time.Time    `json:"next_attempt,omitzero"`
	LastError   string       `json:"last_error,omitempty"`
	Step        *core.AtStep `json:"step,omitempty"`

	OpenLetters int64                      `json:"open_letters,omitempty"`
	Parking     int64                      `json:"parking_letters,omitempty"`
	Letters     []Letter                   `json:"letters,omitempty"`
	Finished    time.Time                  `json:"finished,omitzero"`
	State       map[string]json.RawMessage `json:"state,omitempty"`
}

func keyStatusOf(s core.KeyStatus, task int32, whole bool) KeyStatus {
	status := KeyStatus{
		Key: Key(s.Key), Task: task, Known: s.Known, Wait: s.Wait, Since: s.Since,
		Position: s.Position, Expected: s.Expected, SkipsAt: s.SkipsAt, Missing: s.Missing, Held: s.Held,
		Attempts: s.Attempts, NextAttempt: s.NextAttempt, LastError: s.LastError, Step: s.Step,
		OpenLetters: s.OpenLetters, Parking: s.Parking, Finished: s.Finished,
	}
	if whole && s.Known { // An unknown key must not seem to have the initial values of `state`.
		status.State = s.State
	}
	if whole && s.MoreHeld != nil {
		status.MoreHeld = new(heldCursor(*s.MoreHeld))
	}
	for _, held := range s.Records {
		status.Records = append(status.Records, recordOf(held, whole))
	}
	for _, l := range s.Letters {
		shown := letterOf(l, whole)
		if shown.Record.Clipped { // Operators make corrections from these values.
			shown.Record.show(l.Record.Value, len(l.Record.Value))
		}
		if whole || l.Parks {
			status.Letters = append(status.Letters, shown)
		}
	}
	return status
}
