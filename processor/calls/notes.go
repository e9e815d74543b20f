// Package calls keeps a service from acting twice for one record. It gives each call an idempotency key
// (keys.go), and keeps a note of the outcome with the record (notes.go), also through an operator's retry or
// correction (retry.go).
package calls

import (
	"crypto/sha256"
	"slices"

	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/order"
	"github.com/eosproc/eosproc/processor/route"
	"github.com/eosproc/eosproc/processor/stored"
)

// Notes keeps the call notes of one task's records.
//
// Each step that used an idempotency key leaves a note with the record, in the stash or in its dead letter. The
// note's outcome decides the next attempt:
//
//	outcome     the next attempt
//	Succeeded   is not made, and the kept reply stands in for it
//	Unknown     has the same key, whatever it asks for
//	Declined    has the same key for the same request, and a new one for another
//
// A crash loses the notes that were not committed. So a new key is never random: it follows from the old key and
// the record's value, and the attempt after the crash arrives at the same one.
type Notes struct {
	StageID string
	Routing *route.Routing
	Order   *order.Settings
	// Steps lists all of the stage's steps, in order.
	Steps []Step
	// MaxStored is the size of the largest record that the task can store.
	MaxStored int
}

// Step is what notes depend on of one step.
type Step struct {
	Name string
	// MayCall is set if the step can act outside the transaction.
	MayCall bool
	// Handler is set for Go code, which runs again for another value or state even if it has succeeded.
	Handler bool
	// OwnKey is set if the topology chooses the step's idempotency key.
	OwnKey bool
}

// Digest is how a note remembers a request.
func Digest(request []byte) [16]byte {
	sum := sha256.Sum256(request)
	return [16]byte(sum[:16])
}

// Begin returns a step's note for an attempt that is about to send request. The event must have the value with
// which its turn began. ownKey is the topology's choice of an idempotency key, or empty.
func (n *Notes) Begin(step string, key []byte, e *stored.Event, request []byte, ownKey string) stored.CallNote {
	c, asked := e.NoteOf(step), Digest(request)
	changed := c.Request != asked && c.Request != [16]byte{}
	c.Spent = c.Spent || c.Outcome == stored.Succeeded || c.Outcome == stored.Unknown && changed
	switch {
	case c.Key != "" && (c.Outcome == stored.Unknown || c.Outcome == stored.Succeeded): // The key must stay.
	case ownKey != "":
		c.Key = ownKey
	case c.Key == "":
		c.Key = n.firstKey(step, key, e)
	case c.Outcome == stored.Declined && changed:
		c.Key = nextKey(c.Key, e.Value)
	}
	if c.Outcome == stored.Declined {
		c.Since = 0
	}
	c.Outcome, c.Request, c.Reply = stored.Unknown, asked, nil
	return c
}

// notesRoom is the part of stored.Room that notes may take, beside a record of the largest size.
const notesRoom = stored.Room / 4

// Prepare makes e's notes ready to be stored: it dates the new ones, and gives up what does not fit.
func (n *Notes) Prepare(b *batch.Batch, e *stored.Event) {
	if len(e.Calls) == 0 {
		return
	}
	const framing, usualKey = 48, 255
	e.Calls = slices.Clone(e.Calls)
	room := n.MaxStored - e.WireSize() + notesRoom
	for i := range e.Calls {
		c := &e.Calls[i]
		if c.Since == 0 && c.Outcome != stored.NotMade {
			c.Since = b.Now
		}
		if len(c.Key) > max(room, usualKey) { // Only an `idempotency_key` is so long, and it can be evaluated again.
			c.Key, c.Spent = "", true
		}
		room -= framing + len(c.Step) + len(c.Key)
	}
	for i := range e.Calls {
		if c := &e.Calls[i]; c.Reply != nil && len(c.Reply) > room {
			c.LoseReply()
		} else {
			room -= len(c.Reply)
			b.Budget.Spend(len(c.Reply))
		}
	}
}
