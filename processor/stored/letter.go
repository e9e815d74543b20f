package stored

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/eosproc/eosproc/internal/record"
)

// Letter is an open dead letter. It keeps the record, so a retry does not depend on the dead-letter topic.
// Closing the letter deletes the entry, so the record takes effect at most once.
type Letter struct {
	// Serial counts the task's dead letters. It is in the entry's name, and not in its value.
	Serial   int64
	Reason   Reason
	Problem  string
	Attempts int64
	Written  int64
	// Parks is set if the key's later records wait until the letter is closed.
	Parks bool
	// Admitted is set if the order rule admitted the record, and would now take it for a repeat.
	Admitted bool
	Event    Event
}

// Reason says why a record became a dead letter.
type Reason string

// The manual explains each of these reasons. Each begins with another letter, which is its Hint.
const (
	Rejected   Reason = "rejected"
	Exhausted  Reason = "exhausted"
	TooLarge   Reason = "too-large"
	Conflict   Reason = "conflict"
	Unreadable Reason = "unreadable"
	Late       Reason = "late"
)

// Hint is the value of a key's entry in ParkedIndex, if one letter with this reason parks the key. With it, a list of
// the keys with one reason need not read each key. An empty value says nothing about the reasons.
func (r Reason) Hint() byte { return r[0] }

// Fits reports whether a key with this value in ParkedIndex may be parked for r.
func (r Reason) Fits(hint []byte) bool { return len(hint) == 0 || hint[0] == r.Hint() }

// LetterID names a dead letter within its stage.
type LetterID struct {
	Task   int32
	Serial int64
}

func (id LetterID) String() string { return fmt.Sprintf("%d-%d", id.Task, id.Serial) }

// MarshalText writes the id as in its header.
func (id LetterID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the id as in its header.
func (id *LetterID) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%d-%d", &id.Task, &id.Serial); err != nil || id.String() != string(text) {
		return fmt.Errorf("%q is not a dead letter's id, such as 3-17", text)
	}
	return nil
}

const (
	letterParks = 1 << iota
	letterAdmitted
)

// Append encodes the letter.
func (l *Letter) Append(dst []byte) []byte {
	dst = append(dst, flagIf(l.Parks, letterParks)|flagIf(l.Admitted, letterAdmitted))
	dst = record.AppendString(record.AppendString(dst, string(l.Reason)), l.Problem)
	return l.Event.Append(binary.AppendVarint(binary.AppendVarint(dst, l.Attempts), l.Written))
}

// ReadLetter decodes a copy of a letter's value. It returns a letter even with an error.
func ReadLetter(serial int64, value []byte) (*Letter, error) {
	r := record.NewReader(bytes.Clone(value))
	l := readLetterHead(serial, &r)
	l.Event = readEvent(&r)
	return &l, r.Err()
}

// ReadLetterHead decodes all of a letter but its Event, which may be large.
func ReadLetterHead(serial int64, value []byte) (Letter, error) {
	r := record.NewReader(value)
	l := readLetterHead(serial, &r)
	if !r.More() {
		return l, record.ErrMalformed
	}
	return l, nil
}

func readLetterHead(serial int64, r *record.Reader) Letter {
	flags := r.Uvarint()
	return Letter{
		Serial: serial, Parks: flags&letterParks != 0, Admitted: flags&letterAdmitted != 0,
		Reason: Reason(r.Bytes()), Problem: string(r.Bytes()), Attempts: r.Varint(), Written: r.Varint(),
	}
}

// Clip makes text fit to be stored: short, since an error may quote a whole record, and valid UTF-8.
func Clip(text string) string {
	const limit = 1 << 10
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
