package core

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// A record remembers what became of its calls, so that no retry or correction has a service act twice.
// Each step that used an idempotency key leaves a note with the record, in the stash or its dead letter:
//
//	outcome     the next attempt
//	Succeeded   is not made: the kept reply stands in for it
//	Unknown     has the same key, whatever it asks for
//	Declined    has the same key for the same request, and a new one for another
//
// A crash loses the notes that were not committed. So a new key is never random: it follows from the old
// key and the record's value, and the attempt after the crash arrives at the same one.

// Outcome is what is known of a call. The values are stored.
type Outcome uint8

// The outcomes of a call.
const (
	NotMade   Outcome = iota // nothing has reached the service
	Unknown                  // the service may have acted
	Declined                 // the service said no
	Succeeded                // the service acted
)

// call is the note of one step.
type call struct {
	step    string
	key     string
	outcome Outcome
	request digest // of the last attempt; zero if format 1 stored the record, and nobody has corrected it since
	since   int64  // when the key was first used; zero until the note is stored
	reply   []byte // if it succeeded

	// spent means that a refusal proves nothing, as the service may be refusing the key itself: it
	// acted under that key, or may have for another request.
	spent bool
}

type digest [16]byte

func digestOf(b []byte) digest {
	sum := sha256.Sum256(b)
	return digest(sum[:len(digest{})])
}

// loseReply leaves a call that succeeded to be made again, so that the service repeats its reply.
func (c *call) loseReply() { c.outcome, c.reply, c.spent = Unknown, nil, true }

// callOf returns a step's note, which has no key if the record has none for that step.
func (e *event) callOf(step string) call {
	for _, c := range e.calls {
		if c.step == step {
			return c
		}
	}
	return call{step: step}
}

// note replaces a step's note. It leaves the old list alone, which a copy of the event in the stash shares.
func (e *event) note(c call) {
	e.calls = slices.Clone(e.calls)
	if i := slices.IndexFunc(e.calls, func(old call) bool { return old.step == c.step }); i >= 0 {
		e.calls[i] = c
	} else {
		e.calls = append(e.calls, c)
	}
}

func (s *Step) isHandler() bool { return s.Effects().Opaque }

// mayCall reports whether the step can act outside the transaction.
func (s *Step) mayCall() bool { return s.Concurrency > 0 || s.isHandler() }

func (tx *Tx) currentStep() *Step { return &tx.processor.rules.Steps[tx.step] }

func (tx *Tx) currentCall() call { return tx.in.callOf(tx.currentStep().Name) }

func (tx *Tx) note(c call) {
	tx.in.note(c)
	tx.noted = true
}

// KeptReply returns the reply of this step's call, if an earlier attempt at the record got one.
// It is for the built-in steps.
func (tx *Tx) KeptReply() (reply []byte, succeeded bool) {
	c := tx.currentCall()
	return c.reply, c.outcome == Succeeded
}

// BeginCall returns the idempotency key for a request, whose outcome is Unknown until EndCall. ownKey is
// the topology's choice of a key, or empty. It is for the built-in steps.
func (tx *Tx) BeginCall(request []byte, ownKey string) (key string) {
	c, asked := tx.currentCall(), digestOf(request)
	changed := c.request != asked && c.request != digest{}
	c.spent = c.spent || c.outcome == Succeeded || c.outcome == Unknown && changed
	switch {
	case c.key != "" && (c.outcome == Unknown || c.outcome == Succeeded): // it stays
	case ownKey != "":
		c.key = ownKey
	case c.key == "":
		c.key = tx.processor.rules.firstKey(c.step, tx.scope.Key, tx.input())
	case c.outcome == Declined && changed:
		c.key = nextKey(c.key, tx.original)
	}
	if c.outcome == Declined {
		c.since = 0
	}
	c.outcome, c.request, c.reply = Unknown, asked, nil
	tx.attempted.earlier = tx.in.calls
	tx.note(c)
	return c.key
}

// EndCall notes how the call of BeginCall ended, and returns the step's error, with advice if it needs any.
// A call that succeeded has a nil reply if that could not be read. It is for the built-in steps.
func (tx *Tx) EndCall(outcome Outcome, reply []byte, err error) error {
	c := tx.currentCall()
	switch {
	case outcome == NotMade:
		tx.in.calls = tx.attempted.earlier
		return err
	case outcome == Declined && c.spent:
		return Reject(fmt.Errorf("%w. An earlier attempt may have succeeded, so this one had the same idempotency key, "+
			"which the service may be refusing. Ask the service about that key, which `eosproc key` shows. "+
			"If it did nothing, retry with --new-key %s; if it acted, retry with the value that it acted on", err, c.step))
	case outcome == Succeeded && reply == nil:
		c.loseReply()
	default:
		c.outcome, c.reply = outcome, reply
	}
	tx.note(c)
	return err
}

// input is the record as its turn began.
func (tx *Tx) input() *event {
	input := tx.in
	input.Value = tx.original
	return &input
}
