package stored

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
)

// Outcome is what is known of a call to a service.
type Outcome uint8

const (
	// NotMade means that nothing has reached the service.
	NotMade Outcome = iota
	// Unknown means that the service may have acted.
	Unknown
	// Declined means that the service said no.
	Declined
	// Succeeded means that the service acted.
	Succeeded
)

var outcomeNames = []string{"not-made", "unknown", "refused", "succeeded"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText writes the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an outcome's name.
func (o *Outcome) UnmarshalText(name []byte) error {
	i := slices.Index(outcomeNames, string(name))
	if i < 0 {
		return fmt.Errorf("%q is not the outcome of a call", name)
	}
	*o = Outcome(i)
	return nil
}

// CallNote is what an event remembers of one step's call. Package calls says how notes are used.
type CallNote struct {
	Step string
	// Key is the idempotency key. It is empty if the step has not used one for this event.
	Key     string
	Outcome Outcome
	// Request is a digest of the last attempt. It is zero if format 1 stored the record and nobody has
	// corrected it since.
	Request [16]byte
	// Since is when Key was first used. It is zero until the note is stored.
	Since int64
	// Reply is kept if the call succeeded.
	Reply []byte
	// Spent means that a "no" from the service proves nothing, because it may be a "no" to the key itself:
	// the service acted under that key, or may have done so for another request.
	Spent bool
}

// LoseReply leaves a call that succeeded to be made again, so that the service repeats its reply.
func (c *CallNote) LoseReply() { c.Outcome, c.Reply, c.Spent = Unknown, nil, true }

// NoteOf returns a step's note, which is blank if the event has none for that step.
func (e *Event) NoteOf(step string) CallNote {
	for _, c := range e.Calls {
		if c.Step == step {
			return c
		}
	}
	return CallNote{Step: step}
}

// SetNote replaces a step's note. It leaves the old list alone, because a copy of the event in the stash shares it.
func (e *Event) SetNote(c CallNote) {
	e.Calls = slices.Clone(e.Calls)
	if i := slices.IndexFunc(e.Calls, func(old CallNote) bool { return old.Step == c.Step }); i >= 0 {
		e.Calls[i] = c
	} else {
		e.Calls = append(e.Calls, c)
	}
}

// callSpent is set beside a note's outcome.
const callSpent = 0x40

func (c *CallNote) append(dst []byte) []byte {
	dst = record.AppendString(record.AppendString(append(dst, byte(c.Outcome)|flagIf(c.Spent, callSpent)), c.Step), c.Key)
	return record.AppendBytes(binary.AppendVarint(record.AppendBytes(dst, c.Request[:]), c.Since), c.Reply)
}

func readCallNote(r *record.Reader) CallNote {
	head := r.Uvarint()
	c := CallNote{Outcome: Outcome(head &^ callSpent), Spent: head&callSpent != 0, Step: string(r.Bytes()), Key: string(r.Bytes())}
	if copy(c.Request[:], r.Bytes()) != len(c.Request) || head&^callSpent > uint64(Succeeded) {
		r.Fail()
	}
	c.Since, c.Reply = r.Varint(), r.Bytes()
	return c
}
