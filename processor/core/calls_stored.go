package core

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/record"
)

// callSpent is set beside a stored note's outcome.
const callSpent = 0x40

func (c *call) append(dst []byte) []byte {
	dst = record.AppendString(record.AppendString(append(dst, byte(c.outcome)|flagIf(c.spent, callSpent)), c.step), c.key)
	return record.AppendBytes(binary.AppendVarint(record.AppendBytes(dst, c.request[:]), c.since), c.reply)
}

func readCall(r *record.Reader) call {
	head := r.Uvarint()
	c := call{outcome: Outcome(head &^ callSpent), spent: head&callSpent != 0, step: string(r.Bytes()), key: string(r.Bytes())}
	if copy(c.request[:], r.Bytes()) != len(c.request) || head&^callSpent > uint64(Succeeded) {
		r.Fail()
	}
	c.since, c.reply = r.Varint(), r.Bytes()
	return c
}

// callsRoom is the part of Room that notes may take, beside a record of the largest size.
const callsRoom = Room / 4

// prepareCalls makes e's notes ready to be stored: it dates the new ones, and gives up what does not fit.
func (p *Processor) prepareCalls(e *event) {
	if len(e.calls) == 0 {
		return
	}
	const framing, usualKey = 48, 255
	e.calls = slices.Clone(e.calls)
	room := p.maxStored - e.WireSize() + callsRoom
	for i := range e.calls {
		c := &e.calls[i]
		if c.since == 0 && c.outcome != NotMade {
			c.since = p.now
		}
		if len(c.key) > max(room, usualKey) { // only an `idempotency_key` is so long, and can be evaluated again
			c.key, c.spent = "", true
		}
		room -= framing + len(c.step) + len(c.key)
	}
	for i := range e.calls {
		if c := &e.calls[i]; c.reply != nil && len(c.reply) > room {
			c.loseReply()
		} else {
			room -= len(c.reply)
			p.budget.taken += len(c.reply)
		}
	}
}

// inferCalls gives notes to a record that failed under format 1, which kept none. Its error names the step
// that failed, and the calls before that succeeded. l is nil for a record that waits for a retry.
func (r *Rules) inferCalls(key []byte, e *event, problem string, l *letter) {
	if !e.format1 || len(e.calls) > 0 || e.kind != ordinary {
		return
	}
	for i := range r.Steps {
		step := &r.Steps[i]
		failed := strings.HasPrefix(problem, "step "+step.Name+": ")
		if step.mayCall() {
			c := call{step: step.Name, outcome: Unknown, since: e.arrived, spent: !failed}
			if !step.Effects().OwnKey {
				c.key = r.firstKey(step.Name, key, e)
			}
			if failed && l != nil && l.reason == Rejected {
				if c.spent = !r.surelyDeclined(l); !c.spent {
					c.outcome = Declined
				}
			}
			e.note(c)
		}
		if failed {
			return
		}
	}
}

func (r *Rules) inferLetterCalls(key []byte, l *letter) {
	if l.hadTurn && l.reason != Conflict { // which no step gives
		r.inferCalls(key, &l.event, l.problem, l)
	}
}

// surelyDeclined reports that the rejection in a letter of format 1 was the service's verdict on the request.
// It may be one on the key if a call timed out, an operator corrected the record, and the key stayed the same.
func (r *Rules) surelyDeclined(l *letter) bool {
	const tooSoonToCorrect = 5 * time.Second
	if strings.Contains(l.problem, " took the call, ") {
		return false
	}
	return r.keysHoldIdentity(&l.event) && r.Order.Identity == nil || l.written-l.event.arrived < tooSoonToCorrect.Milliseconds()
}
