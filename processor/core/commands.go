package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
)

// Action is what an operator wants done about a wait.
type Action string

// The actions of `eosproc retry` and `eosproc skip`. `dlq replay` retries.
const (
	Retry Action = "retry"
	Skip  Action = "skip"
)

// ClearPosition is the action of `eosproc clear-position`. It ends no wait. With no Key it is for all the task's keys.
const ClearPosition Action = "clear-position"

// Command ends one wait, which it names by exactly one of Letter, Gap and Retrying. Once that wait is
// over the command does nothing, so it is safe to send twice.
type Command struct {
	ID     string `json:"id"` // chosen by the sender, to find the Audit
	By     string `json:"by,omitempty"`
	Action Action `json:"action"`
	Key    []byte `json:"key"` // nil for a dead letter that has none

	Letter   *LetterID `json:"letter,omitempty"`
	Gap      *int64    `json:"gap,omitempty"`      // the first missing number
	Retrying *Origin   `json:"retrying,omitempty"` // the record that waits for its next attempt

	// Position is what ClearPosition expects the key's Story to show, so that a second copy does nothing.
	Position string `json:"position,omitempty"`

	Value []byte `json:"value,omitzero"` // a corrected value, for Retry
	// NewKey names a step whose call Retry makes anew, under a new idempotency key, whatever became of it.
	NewKey string `json:"new_key,omitempty"`
	// Force lets Retry repeat a call whose idempotency key the service may have forgotten, and undo a
	// later tombstone or record of the key.
	Force bool `json:"force,omitempty"`
}

// Origin is where a record was first read.
type Origin struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func originOf(r *record.Record) Origin { return Origin{r.Topic, r.Partition, r.Offset} }

func (o Origin) String() string { return fmt.Sprintf("%s/%d@%d", o.Topic, o.Partition, o.Offset) }

// Commands returns the commands that end the key's wait: one for each dead letter that parks it, or else
// one for its retry or its gap. A gap can only be skipped. The caller fills in ID and By.
func (s *Story) Commands(action Action) (commands []Command) {
	switch {
	case s.Wait == Parked:
		for _, l := range s.Letters {
			if l.Parks {
				commands = append(commands, l.Command(action))
			}
		}
	case s.Wait == Retrying && len(s.Records) > 0:
		commands = append(commands, Command{Action: action, Key: s.Key, Retrying: &s.Records[0].Origin})
	case s.Wait == Gap && action == Skip && len(s.Missing) > 0:
		commands = append(commands, Command{Action: action, Key: s.Key, Gap: &s.Missing[0][0]})
	}
	return commands
}

// Command returns the command that closes l.
func (l Letter) Command(action Action) Command {
	return Command{Action: action, Key: l.Key, Letter: &l.ID}
}

// Encode returns the value of the inbox record that carries c.
func (c *Command) Encode() []byte {
	encoded, _ := json.Marshal(c) // has no type that can fail
	return append([]byte{inboxCommand}, encoded...)
}

// AuditKey is the key of the journal records whose value is an Audit as JSON.
const AuditKey = "audit"

// Audit is the result of a command. It commits together with the command's effect.
type Audit struct {
	Command   Command   `json:"command"` // without its Value
	Corrected bool      `json:"corrected,omitempty"`
	Task      int32     `json:"task"`
	Time      time.Time `json:"time"`
	Done      bool      `json:"done"` // false if nothing changed
	Result    string    `json:"result"`
	// Wait is what the key waits for afterwards.
	Wait Wait `json:"wait"`
	// Wrote is the last dead letter that the command led to at once.
	Wrote *LetterID `json:"wrote,omitempty"`
	// Refused means that the record cannot be retried with this value, and still waits.
	Refused bool `json:"refused,omitempty"`
	// Forwarded means that the record went to another task, whose verdict this audit cannot tell.
	Forwarded bool `json:"forwarded,omitempty"`
}

// refusal is the error of a command whose wait goes on.
type refusal struct{ error }

func (p *Processor) obey(c *Command) {
	var k *keyState
	if c.Key != nil {
		k = p.load(c.Key)
	}
	letters, forwarded := p.totals.lastSerial(), p.totals.Forwarded
	result, err := p.execute(k, c)
	audit := Audit{Command: *c, Corrected: c.Value != nil, Task: p.layout.Task, Time: time.UnixMilli(p.now).UTC(), Done: err == nil}
	if err != nil {
		result = err.Error()
		_, audit.Refused = errors.AsType[refusal](err)
	}
	if audit.Forwarded = p.totals.Forwarded > forwarded; audit.Forwarded {
		result += "; sent the record to its key's home"
	}
	if k != nil {
		p.advance(k)
		audit.Wait = k.wait()
	}
	if newest := p.totals.lastSerial(); newest > letters {
		audit.Wrote = &LetterID{p.layout.Task, newest}
		result += fmt.Sprintf("; wrote dead letter %s", audit.Wrote)
	}
	audit.Result, audit.Command.Value, audit.Command.Position = result, nil, ""
	audit.Command.ID, audit.Command.By, audit.Command.NewKey = clip(c.ID), clip(c.By), clip(c.NewKey)
	value, _ := json.Marshal(audit)
	p.outbox.Add(&record.Record{Topic: p.rules.Journal(), Key: []byte(AuditKey), Value: value, Timestamp: p.now})
	p.budget.taken += overhead + len(value)
}

func (p *Processor) execute(k *keyState, c *Command) (string, error) {
	switch {
	case c.Action == ClearPosition:
		return p.clearPosition(k, c)
	case c.Action != Retry && c.Action != Skip:
		c.Action = Action(clip(string(c.Action)))
		return "", errors.New("this release does not know that action")
	case c.Letter != nil:
		return p.endLetter(k, c)
	case k != nil && c.Gap != nil && c.Action == Skip:
		return p.endGap(k, *c.Gap)
	case k != nil && c.Retrying != nil:
		return p.endRetry(k, c)
	}
	return "", errors.New("the command names no wait that it can end")
}

func (p *Processor) endLetter(k *keyState, c *Command) (string, error) {
	stored := p.store.Get(p.letterEntry(c.Key, c.Letter.Serial))
	if stored == nil || c.Letter.Task != p.layout.Task {
		return "", fmt.Errorf("dead letter %s is not open", c.Letter)
	}
	l := p.decodeLetter(c.Letter.Serial, stored)
	if k == nil && l.hadTurn { // only a key has turns
		p.check("a dead letter", record.ErrMalformed)
		return "", record.ErrMalformed
	}
	if c.Action == Skip {
		p.closeLetter(k, l)
		return fmt.Sprintf("skipped dead letter %s", c.Letter), nil
	}
	p.rules.inferLetterCalls(c.Key, l)
	if err := p.revise(k, &l.event, c, l.hadTurn, l.parks); err != nil {
		return "", refusal{err}
	}
	if err := p.checkDeletes(k, l); err != nil && !c.Force {
		return "", refusal{err}
	}
	p.closeLetter(k, l)
	p.totals.Replayed++
	p.uncommitted.add(&l.event)
	p.replay(k, l)
	return fmt.Sprintf("retried dead letter %s", c.Letter), nil
}

// replay feeds a dead letter's record in again.
func (p *Processor) replay(k *keyState, l *letter) {
	switch {
	case l.event.kind == tombstone && p.rules.Order.Latest != nil && k != nil && !l.parks && (l.hadTurn || l.reason == Late):
		p.replayTombstone(k, &l.event)
	case !l.hadTurn, !l.parks && p.overtaken(k, &l.event):
		p.rerouteLetter(k, &l.event)
	case l.parks && !k.running && k.attempts == 0:
		p.enqueueFirst(k, &l.event)
	default:
		p.enqueue(k, &l.event)
	}
}

// reroute takes a record in as if it had just come from its source.
func (p *Processor) reroute(e *event) {
	tx := p.tx
	tx.resume(e, e.Key)
	tx.in.kind, tx.in.print, tx.in.number = ordinary, 0, noNumber
	p.place(&tx.in, clock.Arrival{Earliest: e.earliest(), Latest: p.now})
	p.route(tx)
}

func (p *Processor) endGap(k *keyState, missing int64) (string, error) {
	if k.wait() != Gap || k.next != missing {
		return "", fmt.Errorf("the key does not wait for number %d", missing)
	}
	lowest := p.lowestEarly(k)
	p.resumeTime(k)
	p.skipGap(k, lowest)
	if lowest.number == missing+1 {
		return fmt.Sprintf("skipped number %d", missing), nil
	}
	return fmt.Sprintf("skipped numbers %d to %d", missing, lowest.number-1), nil
}

func (p *Processor) endRetry(k *keyState, c *Command) (string, error) {
	head, _ := p.peek(place{k, laneQueue, k.head})
	if k.retryAt == 0 || head == nil || originOf(&head.Record) != *c.Retrying {
		c.Retrying.Topic = clip(c.Retrying.Topic)
		return "", fmt.Errorf("record %s does not wait for a retry now", c.Retrying)
	}
	e := *head
	if c.Action == Retry {
		p.rules.inferCalls(k.key(), &e, k.lastError, nil)
		if err := p.revise(k, &e, c, true, true); err != nil {
			return "", refusal{err}
		}
		p.replaceHead(k, &e)
		k.retryAt = 0
		return fmt.Sprintf("retried record %s now", c.Retrying), nil
	}
	// A record is never just dropped: it leaves a dead letter, closed from the start.
	l := letter{reason: Exhausted, problem: "skipped by an operator after: " + k.lastError, attempts: k.attempts, hadTurn: true}
	p.dequeue(k)
	k.attempts, k.retryAt, k.lastError = 0, 0, ""
	p.closeLetter(k, p.deadLetter(k, &e, l))
	return fmt.Sprintf("skipped record %s", c.Retrying), nil
}
